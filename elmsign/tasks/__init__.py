"""One module a task: its figures, gates, summary and part of the report. See `task.py`."""
