"""From a log's events to labelled prefixes, with open cases censored."""
