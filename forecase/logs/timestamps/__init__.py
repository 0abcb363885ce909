"""Parses a column of timestamps: text, epoch numbers and time zones."""
