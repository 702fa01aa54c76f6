"""Retention: deletes what has expired, in small batches."""
