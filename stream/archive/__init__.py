"""The job that archives the events topic as Parquet."""
