"""Internal. The `devlint` command. Only this package prints or exits."""

from __future__ import annotations

import gc
import sys

import click

import devlint
from devlint.cli import output
from devlint.cli.check import check
from devlint.cli.clean import clean
from devlint.cli.explain import explain
from devlint.cli.fix import fix
from devlint.cli.rule import rule
from devlint.cli.run import INTERRUPTED, run
from devlint.cli.server import server
from devlint.settings import UsageError

_INTERRUPTED = 130


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(devlint.__version__, "-V", "--version", message="devlint %(version)s")
def command() -> None:
    """Find, explain and fix PyTorch device bugs before they reach a GPU."""


for each in (check, fix, explain, run, rule, clean, server):
    command.add_command(each)


def main() -> None:
    gc.disable()  # A command makes millions of objects, and next to no garbage cycles.
    try:
        status = command.main(prog_name="devlint", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        status = 2
    except click.Abort:
        status = _INTERRUPTED
    except UsageError as error:
        output.show_error(str(error))
        status = 2
    if not gc.isenabled():  # A program that `run` has executed needs Python's whole exit.
        gc.freeze()  # Otherwise Python searches everything for garbage on its way out.
    if status == INTERRUPTED:  # Python then ends by the signal, which stops a shell's loop too.
        sys.excepthook = lambda *error: None
        raise KeyboardInterrupt
    sys.exit(status)
