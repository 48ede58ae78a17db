"""Work out what is missing or damaged, then fetch and prepare only that."""

import difflib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from elmsign.datasets.catalog import ARCHIVES, FORM_OWNERS, KINDS
from elmsign.datasets.disk import check_space, writing_to
from elmsign.datasets.download.archives import obtain
from elmsign.datasets.download.checksums import read_list
from elmsign.datasets.download.fetch import parse_mirror
from elmsign.datasets.prepared import Checksums, NewerFormatError, Prepared
from elmsign.errors import DataError, UsageError
from elmsign.progress import log


def download_all(
    names: Sequence[str],
    data_dir: Path,
    mirror: str | Path | None,
    checksums: str | Path | None,
    features: Sequence[str],
) -> None:
    _check_request(names, features)
    origin = parse_mirror(mirror) if mirror else None
    listed = read_list(Path(checksums)) if checksums else {}
    for name in names:
        if name in ARCHIVES:
            _download(Prepared(data_dir, name), origin, listed, features)
        else:
            log.info("%s is generated when it is used. Nothing to do.", name)


def _check_request(names: Sequence[str], features: Sequence[str]) -> None:
    for name in names:
        if name not in KINDS:
            nearest = difflib.get_close_matches(name.lower(), KINDS, n=1)
            hint = f" Did you mean {nearest[0]}?" if nearest else ""
            raise UsageError(f"{name!r} is not one of the data sets {', '.join(KINDS)}.{hint}")
    for form in features:
        if form not in FORM_OWNERS:
            raise UsageError(f"--features takes {', '.join(FORM_OWNERS)}, not {form!r}.")
        if (owner := FORM_OWNERS[form]) not in names:
            raise UsageError(
                f"--features {form} applies only to {owner}. Add that name, or leave it out."
            )


def _download(
    prepared: Prepared,
    mirror: str | Path | None,
    listed: Mapping[str, str],
    features: Sequence[str],
) -> None:
    # Look without the lock first: a finished folder may be read-only.
    sums, pending = _survey(prepared, listed, features)
    if pending:
        with writing_to(prepared.data_dir, prepared.command(pending[-1])):
            sums, pending = _survey(prepared, listed, features)
            if pending:
                sums = _complete(prepared, sums, pending, mirror, listed)
    elif prepared.leftovers():
        with suppress(DataError), writing_to(prepared.data_dir, prepared.command()):
            for leftover in prepared.leftovers():
                leftover.unlink()
    state = f"in {prepared.data_dir} ({prepared.origin(sums)} data)"
    if pending:
        log.info("%s is ready %s.", prepared.name, state)
    else:
        log.info("%s is already prepared %s. Nothing to do.", prepared.name, state)


def _survey(
    prepared: Prepared, listed: Mapping[str, str], features: Sequence[str]
) -> tuple[Checksums, list[str]]:
    """The sums of the archives that were used before, and the forms that need work."""
    usual = prepared.forms[0]
    wanted = [form for form in prepared.forms if form == usual or form in features]
    try:
        sums = prepared.read_sums()
    except NewerFormatError:
        raise
    except DataError:
        return {}, wanted
    if any(listed.get(name, found[0]) != found[0] for name, found in sums.items()):
        return sums, wanted
    kept = [form for form in prepared.forms if form in wanted or prepared.files(form)[0].exists()]
    return sums, [form for form in kept if not prepared.is_sound(form, sums)]


def _complete(
    prepared: Prepared,
    before: Checksums,
    pending: list[str],
    mirror: str | Path | None,
    listed: Mapping[str, str],
) -> Checksums:
    data_dir, archives = prepared.data_dir, ARCHIVES[prepared.name]
    for leftover in prepared.leftovers():
        leftover.unlink()
    _check_space_for_all(prepared, mirror)
    sums = {}
    for archive in archives:
        name = archive.name
        # A file that was accepted once needs no --checksums for a repair.
        accepted = [listed[name]] if name in listed else [*archive.checksums, *before.get(name, [])]
        sums[name] = obtain(archive, data_dir, mirror, accepted, used_before=name in before)
    if sums != before:
        usual = prepared.forms[0]
        prepared.prepare(usual, sums)
        for form in prepared.forms[1:]:
            for stale in prepared.files(form):
                stale.unlink(missing_ok=True)
        # The manifest comes last: without it, nothing counts as downloaded.
        prepared.write_sums(sums)
        pending = [form for form in pending if form != usual]
    for form in pending:
        prepared.prepare(form, sums)
    return sums


def _check_space_for_all(prepared: Prepared, mirror: str | Path | None) -> None:
    """Refuse before the first byte. The sizes on an HTTP mirror are checked as they come."""
    data_dir, needed = prepared.data_dir, 0
    for archive in ARCHIVES[prepared.name]:
        if any(data_dir.glob(f"{archive.name}*")):
            continue
        if mirror is None:
            needed += archive.size
        elif isinstance(mirror, Path) and (mirror / archive.name).is_file():
            needed += (mirror / archive.name).stat().st_size
    check_space(data_dir, needed, f"downloading {prepared.name}")
