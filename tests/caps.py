"""Caps on time and memory, so that a reader that hangs or balloons fails its test."""

import signal
import sys
import threading
from contextlib import ExitStack, contextmanager

import psutil


class OutOfTime(BaseException):
    """Not an Exception, which a reader might take for damage in its file."""


@contextmanager
def capped(seconds, mib):
    """Allow the block this much processor time and added memory, where the system can tell."""
    with ExitStack() as stack:
        if hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread():
            stack.enter_context(_time_cap(seconds))
        if sys.platform == "linux":
            stack.enter_context(_memory_cap(mib))
        yield


@contextmanager
def _time_cap(seconds):
    def stop(*_):
        raise OutOfTime(f"took more than {seconds} s")

    # A busy machine must not fail a test, so the clock on the wall only catches a blocked reader.
    timers = [
        (signal.SIGPROF, signal.ITIMER_PROF, seconds),
        (signal.SIGALRM, signal.ITIMER_REAL, 10 * seconds),
    ]
    with ExitStack() as stack:
        for number, timer, limit in timers:
            stack.callback(signal.signal, number, signal.signal(number, stop))
            stack.callback(signal.setitimer, timer, 0)
            signal.setitimer(timer, limit)
        yield


@contextmanager
def _memory_cap(mib):
    import resource

    before = resource.getrlimit(resource.RLIMIT_DATA)
    limits = [psutil.Process().memory_info().data + mib * 2**20]
    limits += [limit for limit in before if limit != resource.RLIM_INFINITY]
    resource.setrlimit(resource.RLIMIT_DATA, (min(limits), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_DATA, before)
