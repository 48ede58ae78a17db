"""Write the manual's generated pages from the code: python scripts/manual.py

They are committed, so that they read on GitHub. tests/test_docs.py fails when they are stale.
MkDocs also loads this file, for its hook.
"""

import ast
import inspect
import posixpath
import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import pairwise
from pathlib import Path, PurePath
from typing import Any

import click
import yaml
from pydantic.fields import FieldInfo

import elmsign
from elmsign.cli import main
from elmsign.config.grid import Design, as_word
from elmsign.config.schema import Config

REFERENCE = Path(__file__).resolve().parents[1] / "docs" / "reference"
MEANINGS = REFERENCE / "keys.yaml"
NOTICE = "<!-- Written by scripts/manual.py. Change the code or keys.yaml, and run it again. -->"
MEMBERS = {
    "Model": ("predict", "decision_function", "predict_proba", "known", "inputs"),
    "Gates": (),
    "Method": (),
    "Drawing": (),
}
"""Of these classes, only the named methods and properties are public."""
LINE = 96
MISSING = "Undocumented:"
"""Marks what has no text yet. A test looks for it."""


def needed(text: str | None, what: str) -> str:
    return text or f"{MISSING} {what}"


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    titles = list(header)
    cells = [[" ".join(cell.split()).replace("|", " or ") for cell in row] for row in rows]
    return "\n".join(f"| {' | '.join(row)} |" for row in [titles, ["---"] * len(titles), *cells])


def fenced(text: str, language: str = "text") -> str:
    return f"```{language}\n{text}\n```"


def commands() -> Iterator[str]:
    yield "# Commands"
    yield (
        "`elmsign COMMAND --help` prints the same. Results go to standard output, and messages to "
        "standard error. [Runs](runs.md#exit-codes) lists the exit codes."
    )
    context = click.Context(main, info_name="elmsign")
    for name in main.list_commands(context):
        command = main.get_command(context, name)
        assert command
        own = click.Context(command, context, name)
        yield f"## {name}"
        yield fenced(" ".join(["elmsign", name, *command.collect_usage_pieces(own)]))
        yield inspect.cleandoc(needed(command.help, f"The command {name} has no docstring."))
        options = [option for option in command.params if isinstance(option, click.Option)]
        yield table(["option", "meaning"], (option_row(option, own) for option in options))
        if command.epilog:
            yield fenced("\n".join(re.findall(r"^ +(elmsign .*)", command.epilog, re.M)), "bash")


def option_row(option: click.Option, context: click.Context) -> list[str]:
    meaning = needed(option.help, f"{context.info_name} {option.opts[0]} has no help text.")
    meaning = re.sub(r"\s+\[default: (.*)\]", r" Default: \1.", meaning)
    meaning = re.sub(r"--[a-z][\w-]*\w", r"`\g<0>`", meaning)
    if option.show_default:
        meaning += f" Default: `{option.default}`."
    if option.envvar:
        meaning += f" Or set `{option.envvar}`."
    value = "" if option.is_flag else option.make_metavar(context).replace("|", "/")
    return [
        f"`{' '.join([option.opts[0], value]).strip()}`",
        meaning + " Required." * option.required,
    ]


def keys() -> Iterator[str]:
    topics = yaml.safe_load(MEANINGS.read_text(encoding="utf-8"))
    fields = Config.model_fields | Design.model_fields
    fields["grid"] = FieldInfo(default=None, description="a map from keys to lists")
    listed = {key for meanings in topics.values() for key in meanings}
    if unlisted := sorted(fields.keys() - listed):
        topics["Other keys"] = dict.fromkeys(unlisted)
    yield "# Keys"
    yield (
        "Every key of a config. [Configs and presets](config.md) says how to set them. "
        "A dash means that the key is not set."
    )
    for topic, meanings in topics.items():
        rows = []
        for key, meaning in meanings.items():
            field = fields[key]
            default = "–" if field.default in (None, (), {}) else f"`{as_word(field.default)}`"
            meaning = needed(meaning, f"{MEANINGS.name} lacks {key}.")
            rows.append([f"`{key}`", default, needed(field.description, "its values"), meaning])
        yield f"## {topic}"
        yield table(["key", "default", "values", "meaning"], rows)


def signature(name: str, function: Any) -> str:
    """Without annotations, and in a form that is the same on every system."""
    parts: list[str] = []
    for parameter in inspect.signature(function).parameters.values():
        default = parameter.default
        if parameter.kind == parameter.KEYWORD_ONLY and not any(p[0] == "*" for p in parts):
            parts.append("*")
        text = str(parameter.replace(annotation=parameter.empty, default=parameter.empty))
        if isinstance(default, PurePath):
            text += f"={default.as_posix()!r}"
        elif isinstance(default, str | int | float | tuple | None):
            text += f"={default!r}"
        elif default is not parameter.empty:
            text += "=..."
        parts += [text] * (text != "self")
    lines = [f"{name}("]
    for part in (f"{part}, " for part in parts):
        if len(lines[-1] + part) > LINE:
            lines[-1:] = [lines[-1].rstrip(), "    "]
        lines[-1] += part
    return "\n".join(lines).removesuffix(", ") + ")"


def noted(source: Any) -> dict[str, str]:
    """The docstrings that follow assignments, in a module or a class."""
    tree = ast.parse(inspect.getsource(source))
    body = tree.body[0].body if inspect.isclass(source) else tree.body  # type: ignore[attr-defined]
    found = {}
    for before, node in pairwise(body):
        if isinstance(node, ast.Expr) and isinstance(before, ast.Assign | ast.AnnAssign):
            name = re.split(r"\W", ast.unparse(before))[0]
            found[name] = inspect.cleandoc(ast.literal_eval(node.value))
    return found


def prose(docstring: str) -> Iterator[str]:
    """A list of parameters in NumPy's style becomes a table."""
    text, _, listed = docstring.partition("\n\nParameters\n----------\n")
    yield text
    if listed:
        entries = re.findall(r"^(\w+) : (.*)\n((?:    .*\n?)+)", listed, re.M)
        yield table(["parameter", "type", "meaning"], ([f"`{n}`", t, m] for n, t, m in entries))


def members(cls: type) -> Iterator[str]:
    ours = [base for base in cls.__mro__ if base.__module__.startswith("elmsign")]
    defined = {
        name: value
        for base in reversed(ours)
        for name, value in vars(base).items()
        if not name.startswith(("_", "set_")) and hasattr(value, "__get__")
    }
    rows = []
    for name in MEMBERS.get(cls.__name__, defined):
        value = defined[name]
        shown = name if isinstance(value, property) else signature(name, getattr(cls, name))
        rows.append([f"`{shown}`", needed(inspect.getdoc(value), f"{cls.__name__}.{name}")])
    if cls.__name__ in ("Gates", "Method", "Drawing"):
        rows += [[f"`{name}`", text] for name, text in noted(cls).items()]
    if rows:
        yield table(["member", "meaning"], rows)


def api() -> Iterator[str]:
    yield "# Python API"
    yield (
        "These are the names in `elmsign.__all__`. [From Python](python.md) shows them at work. "
        "Wherever a path is taken, a `str` will do."
    )
    for name in elmsign.__all__:
        value, missing = getattr(elmsign, name), f"elmsign.{name} has no docstring."
        yield f"## {name}"
        if isinstance(value, dict):
            yield needed(noted(import_module(f"elmsign.{elmsign._HOMES[name]}")).get(name), missing)
            yield "Built in: " + ", ".join(f"`{entry}`" for entry in value) + "."
            continue
        is_error = inspect.isclass(value) and issubclass(value, Exception)
        if not is_error and name != "Model":  # a model comes from `load`
            yield fenced(signature(f"elmsign.{name}", value), "py")
        docstring = inspect.cleandoc(value.__doc__ or "")
        made_up = docstring.startswith(f"{name}(")  # by dataclass, where there is none
        yield from prose(needed("" if made_up else docstring, missing))
        if inspect.isclass(value):
            yield from members(value)


def pages() -> dict[Path, str]:
    return {
        REFERENCE / f"{page.__name__}.md": "\n\n".join([NOTICE, *page()]) + "\n"
        for page in (commands, keys, api)
    }


def on_page_markdown(markdown: str, page: Any, **_: Any) -> str:
    """For MkDocs: the site holds only docs/, so a link to the source becomes its text."""

    def link(found: re.Match[str]) -> str:
        target = posixpath.join(posixpath.dirname(page.file.src_uri), found[2])
        return found[1] if posixpath.normpath(target).startswith("../") else found[0]

    return re.sub(r"\[([^\]]+)\]\((\.\./[^)]+)\)", link, markdown)


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8", newline="\n")
