"""The `metasplice` command."""

import atexit
import gc
import logging
import sys

import typer

from metasplice.cli import fetch, labeler, pipeline, predict, study, variants

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for commands in (study, predict, variants, fetch, labeler, pipeline):
    commands.register(app)


@app.callback()
def describe() -> None:
    """Find alternative splice sites with a small network on top of a frozen splice model."""


class _CurrentStderr(logging.Handler):
    """A progress bar replaces sys.stderr while it shows, so as to keep other lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


def _skip_last_collection() -> None:
    if "triton" not in sys.modules:  # which torch's optimisers import, and which would print its objects as leaks
        gc.freeze()


def main() -> None:
    """Run a command. Bad input, which the package raises as ValueError or OSError, ends in one line and exit 1."""
    logging.basicConfig(format="%(message)s", handlers=[_CurrentStderr()])
    logging.getLogger("metasplice").setLevel(logging.INFO)
    # Importing torch makes so many objects that going through them, again and again and at exit, takes a second.
    gc.set_threshold(10_000)
    atexit.register(_skip_last_collection)
    try:
        app()
    except (ValueError, OSError) as error:
        sys.exit(f"error: {error}")
