"""Train, evaluate, sweep, compare and report, and the folders that they write."""
