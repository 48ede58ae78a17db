"""One thin module a command: parse, call, print.

The modules import the rest of the package inside their functions, so that --help answers at once.
"""

import errno
import io
import logging
import os
import sys
import traceback
from importlib import import_module
from typing import Any

import click

from elmsign.errors import ElmsignError
from elmsign.version import VERSION

COMMANDS = {
    "download": "download",
    "train": "train",
    "inspect": "inspect",
    "eval": "evaluate",
    "predict": "predict",
    "detect": "detect",
    "inventory": "inventory",
    "sweep": "sweep",
    "compare": "compare",
    "report": "report",
    "export": "export",
}
INTERRUPTED = 130


def explain(error: Exception) -> str:
    if isinstance(error, ElmsignError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Lower `hidden`, or close other programs."
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        fix = "Free some disk space" if full else "Check the path and its permissions"
        return f"{where}{error.strerror or error}. {fix}, and try again."
    return f"{type(error).__name__}: {error}. Set ELMSIGN_DEBUG=1 to see where it arose."


class Commands(click.Group):
    """Gives every failure one line and its exit code. Code 1 is kept for a failed gate."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = COMMANDS.get(cmd_name)
        return import_module(f"elmsign.cli.{module}").command if module else None

    def _watched(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except click.exceptions.Exit:
            raise
        except BaseException:
            if ctx.invoked_subcommand == "train":  # also where it failed on its options
                import_module("elmsign.runs.folder").withdraw_default()
            raise

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return self._watched(ctx)
        except (click.ClickException, click.exceptions.Exit):
            raise
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(INTERRUPTED)
        except BrokenPipeError:
            # The reader has gone, as `head` does. Python would complain again when it flushes.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(ElmsignError.exit_code)
        except Exception as error:
            if os.environ.get("ELMSIGN_DEBUG") == "1":
                traceback.print_exc()
            click.echo(f"Error: {explain(error)}", err=True)
            ctx.exit(getattr(error, "exit_code", ElmsignError.exit_code))


class Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A bar can be on the screen only once tqdm is loaded, which takes a while.
        write = sys.modules["tqdm"].tqdm.write if "tqdm" in sys.modules else print
        write(record.getMessage(), file=sys.stderr)


@click.group(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog="\b\nExample:\n  elmsign download\n  elmsign train --config half.yaml\n  elmsign eval",
)
@click.version_option(VERSION, prog_name="elmsign")
def main() -> None:
    """Learn traffic signs, other pictures and tables with extreme learning machines."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    if isinstance(sys.stderr, io.TextIOWrapper):
        sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")
    log = logging.getLogger("elmsign")
    log.handlers = [Messages()]
    log.setLevel(logging.INFO)
