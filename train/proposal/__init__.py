"""`init`: proposes settings from what a log shows, each with its evidence."""
