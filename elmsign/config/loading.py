"""Read a config from YAML, presets and --set, and write it back."""

import difflib
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import yaml

from elmsign.config.baselines import BASELINES
from elmsign.config.schema import KEYS, LIST_KEYS, PATH_KEYS, Config
from elmsign.datasets.catalog import KINDS, TASKS
from elmsign.datasets.rows import Kind
from elmsign.elm.methods import METHODS
from elmsign.errors import UsageError
from elmsign.fit import rules
from elmsign.fit.settings import NONE_WORDS
from elmsign.task import NAMES, task_named

MAX_BYTES = 2**20
SWEEP_KEYS = ("grid", "repeats", "cross_validation", "labels", "published")
_DATA_KEYS = ("dataset", "test_dataset")
_YAML_KEYS = ("banks", "grid", "labels", "published")
"""Those whose value in --set is always YAML."""
_PACKAGE = Path(__file__).parents[1]
PRESETS = _PACKAGE / "presets" if (_PACKAGE / "presets").is_dir() else _PACKAGE.parent / "configs"

_CONFLICTS: list[tuple[Callable[[Config], object], str]] = [
    (
        lambda c: c.forget and not c.continue_from,
        "`forget` applies to an earlier run's rows. Add --continue-from RUN, or remove `forget`.",
    ),
    (
        lambda c: c.per_class and (c.test_dataset or c.order_column),
        "`per_class` chooses the test rows, as `test_dataset` and `order_column` do. Remove one.",
    ),
    (
        lambda c: c.test_label_file and not c.test_dataset,
        "`test_label_file` holds the labels of `test_dataset`. Name that too.",
    ),
    (
        lambda c: c.order_gap and not c.order_column,
        "`order_gap` needs rows in order. Set `order_column` to a column, or to row.",
    ),
    (
        lambda c: c.order_column and c.leaves_out,
        "Leave-one-out lets later rows train for earlier ones, which `order_column` forbids. "
        "Remove `validation: loo` or `method: pruned`.",
    ),
]

ConfigSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | Config | None


class _TextLoader(yaml.BaseLoader):
    """Leaves every value as text, for the schema to read: YAML's own rules misread 1e3 and 010."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if (name := _spelled(str(key.value)[:100])) in seen:
                problem = f"the key `{key.value}` appears twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(name)
        return super().construct_mapping(node, deep)


def _spelled(key: str) -> str:
    name = key.strip().lower().replace("-", "_")
    return "C" if name == "c" else name


def _parse(text: str | bytes, where: object) -> Any:
    try:
        return yaml.load(text, _TextLoader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(
            f"{where}{line}: {error.problem}. Write each setting once, as `key: value` with a "
            "plain space (no tab or no-break space), and begin any other line with #."
        ) from None
    except (yaml.YAMLError, RecursionError):
        raise UsageError(f"{where} is not YAML text in UTF-8. Save it as UTF-8.") from None


def suggestion(word: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(word, list(known), 1, cutoff=0.5)
    return f" Did you mean `{nearest[0]}`?" if nearest else ""


def find(name: str | os.PathLike[str]) -> Path:
    """The file itself, else in ./configs, else among the presets. `.yaml` is optional."""
    for folder in (Path(), Path("configs"), PRESETS):
        for path in (folder / name, folder / f"{os.fspath(name)}.yaml"):
            if path.is_file():
                return path
    presets = ", ".join(sorted(path.stem for path in PRESETS.glob("*.yaml")))
    raise UsageError(f"There is no config file {name}. Give a YAML file, or a preset: {presets}.")


def _located(key: str, value: Any, base: Path, where: object) -> Any:
    """A path made absolute, since a run is evaluated and repeated from other folders."""
    if isinstance(value, list):
        return [
            _located(key, v, base, where) if isinstance(v, str | os.PathLike) else v for v in value
        ]
    if key not in PATH_KEYS and not (key == "backbone" and str(value).lower().endswith(".onnx")):
        return value
    if not isinstance(value, str | os.PathLike):
        return value
    if value in NONE_WORDS:
        if key == "dataset":
            raise UsageError(f"{where}: no data set is named. Give a built-in name or a path.")
        return value
    path = base / Path(value).expanduser()
    if key in _DATA_KEYS and isinstance(value, str):
        if value in KINDS or (value.lower() in KINDS and not path.exists()):
            return value.lower()
        if value == path.stem and not path.exists():
            raise UsageError(
                f"{where}: `{key}` is {value}, which is neither a path that exists nor one of "
                f"{', '.join(KINDS)}.{suggestion(value, KINDS)}"
            )
    return str(path.resolve())


def _settings(raw: Mapping[Any, Any], base: Path, where: object) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for written, value in raw.items():
        key = _spelled(str(written))
        if key not in KEYS + SWEEP_KEYS:
            hint = suggestion(key, KEYS + SWEEP_KEYS) or f" The keys are {', '.join(KEYS)}."
            raise UsageError(f"{where}: unknown key `{written}`.{hint}")
        if key == "grid" and isinstance(value, Mapping | list):
            maps = value if isinstance(value, list) else [value]
            value = [_settings(m, base, where) if isinstance(m, Mapping) else m for m in maps]
        values[key] = _located(key, value, base, where)
    return values


def dataset_name(given: object, where: str) -> str:
    """A built-in name, or else an absolute path."""
    return str(_located("dataset", given, Path(), where))


def as_file(data: Any, data_dir: Path) -> Any:
    """A data frame or (X, y) becomes a file, which a run can name and read again."""
    if data is None or isinstance(data, str | os.PathLike):
        return data
    from elmsign.datasets.own.frames import save_data

    return save_data(data, data_dir / "frames")


def with_files(values: Any, data_dir: Path) -> Any:
    """A config's source or overrides, with `as_file` applied to its data sets."""
    if not isinstance(values, Mapping):
        return values
    return {k: as_file(v, data_dir) if k in _DATA_KEYS else v for k, v in values.items()}


def read_settings(source: ConfigSource, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """A source's values with the overrides on top: known keys, absolute paths, else unchecked.

    A `grid` comes back as a list of maps.
    """
    if source is None or isinstance(source, Mapping | Config):
        values = _settings(dict(source or {}), Path(), "config")
    else:
        path = find(source)
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is over 1 MiB, so it is no config. Give a YAML file.")
        raw = _parse(path.read_bytes(), path)
        if not isinstance(raw, dict):
            raise UsageError(f"{path} holds no settings. Write each on a line, as `key: value`.")
        values = _settings(raw, path.parent, path)
    return values | _settings(overrides, Path(), "--set")


def parse_assignments(assignments: Sequence[str]) -> dict[str, Any]:
    """The values of --set KEY=VALUE. The last one for a key wins."""
    values = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise UsageError(f"--set {assignment} has no value. Write it as KEY=VALUE.")
        structured = _spelled(key) in _YAML_KEYS or (
            _spelled(key) in (*LIST_KEYS, "layers") and text.startswith(("[", "{"))
        )
        values[_spelled(key)] = _parse(text, f"--set {key}") if structured else text
    return values


def task_of(values: Mapping[str, Any]) -> str:
    """The task that the values name, or else that of their built-in data set."""
    named = Config.typed({"task": values.get("task", NAMES[0])}, "config").task
    return TASKS.get(str(values.get("dataset")), named) if named == NAMES[0] else named


def typed(values: Mapping[str, Any], where: object = "config") -> Config:
    """A Config whose single values are valid. `checked` looks at their combination."""
    for key in (key for key in SWEEP_KEYS if key in values):
        raise UsageError(f"{where}: `{key}` makes a sweep. Run it with elmsign sweep.")
    if str(values.get("method")).strip().lower() in BASELINES.keys() - METHODS.keys():
        raise UsageError(f"{where}: that `method` is a baseline. Run it with elmsign sweep.")
    return Config.typed(values, where).changed(task=task_of(values))


def checked(c: Config) -> Config:
    """Refuse what cannot work, as far as that shows without the data."""
    if (own := TASKS.get(c.dataset, c.task)) != c.task:
        raise UsageError(f"{c.dataset} is for {own}, not for {c.task}. Remove `task`.")
    return task_named(c.task).checked(c)


def checked_rows(c: Config) -> Config:
    """The same for every task with one answer a row."""
    for applies, text in _CONFLICTS:
        if applies(c):
            raise UsageError(text)
    return for_data(c, KINDS[c.dataset]) if c.dataset in KINDS else rules.check(c)


def for_data(c: Config, kind: Kind) -> Config:
    return rules.for_kind(c, kind, c.dataset, c.task == "regression")


def load_config(source: ConfigSource, overrides: Mapping[str, Any] | None = None) -> Config:
    named = [os.fspath(source)] if isinstance(source, str | os.PathLike) else []
    where = " with ".join(named + ["--set"] * bool(overrides)) or "config"
    return checked(typed(read_settings(source, overrides or {}), where))


def as_settings(config: Config) -> dict[str, Any]:
    """Every value that is set and that the method reads, as plain JSON types."""
    values = config.model_dump(exclude=set(rules.foreign_keys(config)), exclude_none=True)
    values = json.loads(json.dumps(values))  # lists for tuples
    if config.features != "fields":
        del values["banks"]
    return values | ({"C": "inf"} if float("inf") == config.C else {})


def stored_config(settings: Mapping[str, Any], where: object) -> Config:
    """A run's config from `as_settings`. A user's own functions need not be registered now."""
    names = {key: settings[key] for key in ("method", "activation", "draw") if key in settings}
    if "banks" in settings:
        names["banks"] = tuple(settings["banks"])
    return typed({k: v for k, v in settings.items() if k not in names}, where).changed(**names)
