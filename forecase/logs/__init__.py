"""Reads event logs (CSV, XES, Excel, Parquet, JSON Lines) into one table of events."""

from forecase.logs.event_log import EventLog
from forecase.logs.reading import read_log

__all__ = ["EventLog", "read_log"]
