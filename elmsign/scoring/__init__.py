"""A run's metrics, gates and comparisons."""
