"""One file of prepared rows, read a chunk at a time and checked as it is read.

The file holds the rows' bytes end to end, an index in NumPy's .npz form, and a footer with the
index's offset and CRC. The index has each row's offset and CRC.
"""

import io
import struct
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from elmsign.arrays import Array, Arrays, Picture
from elmsign.datasets.rows import Rows, Schema, Source, row_numbers, rows_of
from elmsign.files import reading

FIX = "Delete the file, and download a sound copy."
_FOOTER = struct.Struct("<QI")
_ROWS_A_TASK, _ROWS_A_WRITE = 64, 1024


@dataclass(frozen=True)
class Contents:
    """What a reader has found in an archive, before it decodes any row."""

    index: Arrays
    """`names`, `class_ids` and `groups`; `frames` for tracks; `boxes` for pictures; `targets`."""
    shapes: Array
    """(n, 1) lengths of float32 vectors, or (n, 3) shapes of RGB pictures."""
    decode: Callable[[slice], list[bytes]]
    """The bytes of some rows. It is called from several threads."""

    @property
    def sizes(self) -> Array:
        return self.shapes.prod(axis=1, dtype=np.int64) * (1 if "boxes" in self.index else 4)


def vectors(values: Array, index: Arrays) -> Contents:
    """Rows that are in memory, named by their numbers."""
    names, floats = row_numbers(len(values)), values.astype("<f4", copy=False)
    shapes = np.full((len(values), 1), values.shape[1])
    return Contents(
        {"names": names, **index}, shapes, lambda part: [v.tobytes() for v in floats[part]]
    )


def write_store(path: Path, contents: Contents, fingerprint: str, label: str) -> None:
    from elmsign.machine import in_parallel
    from elmsign.progress import bar

    def decode(start: int, count: int) -> list[list[bytes]]:
        def task(part: slice) -> list[bytes]:
            return contents.decode(slice(start + part.start, start + part.stop))

        return in_parallel(task, count, _ROWS_A_TASK)

    offsets = np.concatenate([[0], np.cumsum(contents.sizes)])
    total, crcs = len(contents.shapes), list[int]()
    # Large pictures come in smaller batches, to bound the memory.
    step = int(np.clip(2**27 // contents.sizes.max(), 1, _ROWS_A_WRITE))
    with path.open("wb") as out, bar(label, total) as progress:
        for start in range(0, total, step):
            for records in decode(start, min(step, total - start)):
                out.writelines(records)
                crcs += map(zlib.crc32, records)
                progress.update(len(records))
        arrays: dict[str, Any] = {
            **contents.index,
            "shapes": contents.shapes,
            "offsets": offsets,
            "crcs": np.array(crcs, np.uint32),
            "fingerprint": np.array(fingerprint),
        }
        index = io.BytesIO()
        np.savez(index, **arrays)
        out.write(index.getvalue() + _FOOTER.pack(offsets[-1], zlib.crc32(index.getvalue())))


@dataclass(frozen=True)
class Store:
    """A Source. It keeps no file open, so threads and processes can share it."""

    path: Path
    index: Arrays
    fix: str

    def __len__(self) -> int:
        return len(self.index["crcs"])

    def __getitem__(self, which: Array, /) -> Array:
        which = np.arange(len(self))[which]
        content, bounds = self._read(which)
        if "boxes" not in self.index:
            return content.view("<f4").reshape(len(which), self.index["shapes"][0, 0])
        pictures = np.empty(len(which), object)
        shapes, boxes = self.index["shapes"][which].tolist(), self.index["boxes"][which].tolist()
        for k, (shape, box) in enumerate(zip(shapes, boxes, strict=True)):
            pictures[k] = Picture(content[bounds[k] : bounds[k + 1]].reshape(shape), tuple(box))
        return pictures

    def _read(self, which: Array) -> tuple[Array, list[int]]:
        """The rows' bytes end to end, and where each begins."""
        offsets = self.index["offsets"]
        bounds = [0, *np.cumsum(offsets[which + 1] - offsets[which]).tolist()]
        content = np.empty(bounds[-1], np.uint8)
        view = content.data
        run_starts = np.flatnonzero(np.diff(which, prepend=-2) != 1).tolist()
        with reading(self.path, self.fix), self.path.open("rb") as stream:
            for first, end in zip(run_starts, [*run_starts[1:], len(which)], strict=False):
                stream.seek(offsets[which[first]])
                run = view[bounds[first] : bounds[end]]
                if stream.readinto(run) != len(run):
                    raise ValueError("it is cut short")
            for k, crc in enumerate(self.index["crcs"][which].tolist()):
                if zlib.crc32(view[bounds[k] : bounds[k + 1]]) != crc:
                    raise ValueError(f"row {self.index['names'][which[k]]} has changed")
        return content, bounds

    def verify(self) -> None:
        pieces = min(len(self), 1 + self.index["offsets"][-1] // 2**24)
        for which in np.array_split(np.arange(len(self)), pieces):
            self._read(which)

    def rows(self, schema: Schema) -> Rows:
        return indexed_rows(schema, self, self.index)


def indexed_rows(schema: Schema, source: Source, index: Arrays) -> Rows:
    labels = np.searchsorted(schema.classes.ids, index["class_ids"])
    rows = rows_of(schema, source, index.get("targets", labels), index["groups"])
    return replace(rows, names=index["names"], frames=index.get("frames"))


def open_store(path: Path, fingerprint: str, fix: str) -> Store:
    with reading(path, fix), path.open("rb") as stream:
        end = stream.seek(0, io.SEEK_END) - _FOOTER.size
        stream.seek(max(end, 0))
        start, crc = _FOOTER.unpack(stream.read().ljust(_FOOTER.size))
        if not 0 < start < end:
            raise ValueError("it is cut short")
        stream.seek(start)
        index = stream.read(min(end - start, 2**27))
        if zlib.crc32(index) != crc:
            raise ValueError("its index has changed")
        with np.load(io.BytesIO(index)) as arrays:
            if str(arrays["fingerprint"]) != fingerprint:
                raise ValueError("it was made from other archives")
            return Store(path, dict(arrays), fix)
