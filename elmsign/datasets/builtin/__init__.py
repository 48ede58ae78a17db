"""What a built-in data set is. Each module here lists its own in `SETS`, by name.

Every command imports these modules, so their readers import what they need when they are called.
"""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field

from elmsign.datasets.rows import Schema
from elmsign.datasets.store import Contents


@dataclass(frozen=True)
class Archive:
    """A file as its publisher serves it."""

    name: str
    folder_url: str
    size: int
    """In bytes. Where the publisher's is not on record, that of a copy."""
    checksums: tuple[str, ...]
    """Each `sha256:HEX` or `md5:HEX` on public record, or else `size:BYTES`. A file needs one."""


@dataclass(frozen=True)
class BuiltIn:
    schema: Schema
    """Without classes or targets, the classes are people, as many as the labels count."""
    archives: tuple[Archive, ...]
    read: Callable[..., AbstractContextManager[list[Contents]]]
    """From a form and the archives' paths to the contents of each part."""
    credit: str
    """A sentence that names the authors."""
    parts: tuple[str, ...] = ("train", "test")
    forms: tuple[str, ...] = ()
    """The ways to keep the rows, if there are several, with the usual one first."""
    task: str = "classification"
    """What is to be learned from it: the value of the key `task`."""
    published: Mapping[str, tuple[float, ...]] = field(default_factory=dict, hash=False)
    """Of scenes: others' average precision in each main category, on the test set."""
    unpacked: Callable[[str, list[str]], list[str] | None] = lambda folder, scenes: None
    """Of scenes: the test scenes among those of a user's folder, if that is a copy of this set."""
