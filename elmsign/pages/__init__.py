"""The offline HTML report, and its figures and tables as files."""
