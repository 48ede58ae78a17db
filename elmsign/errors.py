"""The errors that a user can act on, and their exit codes.

A message names the file, the cause and the fix. The command line prints it without a traceback.
"""


class ElmsignError(Exception):
    """Any failure with a known cause."""

    exit_code = 3


class UsageError(ElmsignError, ValueError):
    """Wrong usage or config."""

    exit_code = 2


class DataError(ElmsignError):
    """Missing, damaged or oversized data or runs, or trouble with the network, disk or memory."""


class SingularError(ElmsignError):
    """A linear system that has no reliable solution."""
