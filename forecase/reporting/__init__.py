"""The work list, the outlook and the record, for the live page, the commands and Python alike."""
