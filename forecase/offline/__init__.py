"""Training inputs and predictions from log files, with no servers."""
