"""A built-in data set's folder of prepared rows, and the manifest that says what they came from."""

import hashlib
import json
import os
import shlex
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import numpy as np

from elmsign.datasets.catalog import ARCHIVES, BUILT_IN, KINDS
from elmsign.datasets.classes import Classes
from elmsign.datasets.digests import file_digest
from elmsign.datasets.disk import check_space, writing_to
from elmsign.datasets.rows import Dataset, Origin, Schema
from elmsign.datasets.store import Store, open_store, write_store
from elmsign.errors import DataError, UsageError
from elmsign.files import PARTIAL_SUFFIX, check_version, reading, replacing, write_json
from elmsign.progress import log

FORMAT_VERSION = 1

Checksums: TypeAlias = dict[str, list[str]]
"""Each archive's checksums, the SHA-256 first."""


class NewerFormatError(DataError):
    """Data that a later release prepared. Unlike damaged data, it must not be overwritten."""


@dataclass(frozen=True)
class Prepared:
    """A *form* is one way to keep a data set's rows: a kind, or hog1, hog2 or hog3."""

    data_dir: Path
    name: str

    @property
    def folder(self) -> Path:
        return self.data_dir / "prepared" / self.name

    @property
    def manifest(self) -> Path:
        return self.folder / "manifest.json"

    @property
    def forms(self) -> tuple[str, ...]:
        """The usual one first."""
        return BUILT_IN[self.name].forms or (KINDS[self.name],)

    def files(self, form: str) -> list[Path]:
        return [self.folder / f"{form}-{part}.rows" for part in BUILT_IN[self.name].parts]

    def leftovers(self) -> list[Path]:
        """Half-written files. Only the holder of the lock can know that nobody is writing them."""
        return list(self.folder.glob(f".*{PARTIAL_SUFFIX}"))

    def command(self, form: str | None = None) -> str:
        words = ["elmsign", "download", self.name]
        if form in self.forms[1:]:
            words += ["--features", str(form)]
        if self.data_dir != Path("data").absolute():
            words += ["--data-dir", str(self.data_dir)]
        return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)

    def origin(self, sums: Checksums) -> Origin:
        official = all({*a.checksums} & {*sums[a.name]} for a in ARCHIVES[self.name])
        return "official" if official else "unofficial"

    def read_sums(self) -> Checksums:
        if not self.manifest.exists():
            raise DataError(
                f"{self.name} has not been downloaded to {self.data_dir}. Run `{self.command()}`."
            )
        fix = f"Run `{self.command()}` to repair it, with the same --checksums as before, if any."
        with reading(self.manifest, fix):
            content = json.loads(self.manifest.read_bytes())
            try:
                check_version(self.manifest, content["format_version"], FORMAT_VERSION)
            except DataError as error:
                raise NewerFormatError(error) from None
            sums = {archive.name: content["sums"][archive.name] for archive in ARCHIVES[self.name]}
            if content["fingerprint"] != _fingerprint(sums):
                raise ValueError("its checksums have changed")
            return sums

    def write_sums(self, sums: Checksums) -> None:
        content = {
            "format_version": FORMAT_VERSION,
            "origin": self.origin(sums),
            "sums": sums,
            "fingerprint": _fingerprint(sums),
        }
        write_json(self.manifest, content)

    def is_sound(self, form: str, sums: Checksums) -> bool:
        try:
            for store in self.stores(form, sums):
                store.verify()
        except DataError:
            return False
        return True

    def prepare(self, form: str, sums: Checksums) -> None:
        """Decode verified archives. The caller holds the lock."""
        log.info("Preparing %s (%s).", self.name, form)
        paths = [self.data_dir / archive.name for archive in ARCHIVES[self.name]]
        self.folder.mkdir(parents=True, exist_ok=True)
        for leftover in self.leftovers():
            leftover.unlink()
        # Both files move into place at the end, so a bad test archive replaces nothing.
        with ExitStack() as stack:
            parts = stack.enter_context(BUILT_IN[self.name].read(form, *paths))
            size = sum(int(contents.sizes.sum()) for contents in parts)
            check_space(self.folder, size, f"preparing {self.name}")
            for path, contents in zip(self.files(form), parts, strict=True):
                scratch = stack.enter_context(replacing(path))
                write_store(scratch, contents, _fingerprint(sums) + path.name, path.stem)

    def open(self, features: str | None) -> Dataset:
        kind, form = KINDS[self.name], self.forms[0]
        if kind == "hog" and features is not None:
            if features not in self.forms:
                raise UsageError(
                    f"{self.name} has the features {', '.join(self.forms)}, not {features}. "
                    "Use `dataset: gtsrb-images` for features that are computed from images."
                )
            form = features
        if features == "pixels" and features in self.forms:
            kind = form = "pixels"
        sums = self.read_sums()
        files = self.files(form)
        if not files[0].exists():
            sums = self._prepare_on_first_use(form)
        train = self._store(files[0], form, sums)
        if "class_ids" not in train.index:
            task = BUILT_IN[self.name].task
            raise UsageError(f"{self.name} holds whole scenes. Set `task: {task}`.")
        if not (schema := replace(BUILT_IN[self.name].schema, kind=kind)).outputs:
            ids = tuple(np.unique(train.index["class_ids"]).tolist())
            schema = Schema(kind, Classes(ids, tuple(f"person {number}" for number in ids)))
        return Dataset(
            name=self.name,
            origin=self.origin(sums),
            train=train.rows(schema),
            test=(lambda: self._store(files[1], form, sums).rows(schema)) if files[1:] else None,
            checksums=self.digests(sums),
        )

    def digests(self, sums: Checksums) -> dict[str, str]:
        return {name: found[0].removeprefix("sha256:") for name, found in sums.items()}

    def stores(self, form: str, sums: Checksums) -> list[Store]:
        return [self._store(path, form, sums) for path in self.files(form)]

    def _prepare_on_first_use(self, form: str) -> Checksums:
        with writing_to(self.data_dir, self.command(form)):
            # Another job may have done the work while this one waited.
            sums = self.read_sums()
            if self.files(form)[0].exists():
                return sums
            for name, found in sums.items():
                path = self.data_dir / name
                if not path.exists() or f"sha256:{file_digest(path)}" != found[0]:
                    raise DataError(
                        f"Cannot prepare {form}: {path} is missing, or has changed since it was "
                        f"downloaded. Run `{self.command(form)}`."
                    )
            self.prepare(form, sums)
            return sums

    def _store(self, path: Path, form: str, sums: Checksums) -> Store:
        fix = f"Run `{self.command(form)}` to repair it."
        return open_store(path, _fingerprint(sums) + path.name, fix)


def _fingerprint(sums: Checksums) -> str:
    return hashlib.sha256(json.dumps([FORMAT_VERSION, sums], sort_keys=True).encode()).hexdigest()
