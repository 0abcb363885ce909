"""Backtests, their metrics, and the evaluation report."""
