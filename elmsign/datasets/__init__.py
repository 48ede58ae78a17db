"""Fetch and verify data, read each format, choose subsets and splits."""
