"""Runs the `devlint` command in this process, which saves starting Python and importing LibCST."""

import os
from subprocess import CompletedProcess
from unittest.mock import patch

import click
from click.testing import CliRunner

import devlint.cli


@click.command()
def _entry_point():
    """`main` and not its click group, as `main` turns errors into exit statuses."""
    devlint.cli.main()


def invoke(*args, input=None, cwd="."):
    """Gives what `subprocess.run` would. An uncaught exception is raised."""
    command, folder = ["devlint", *map(str, args)], os.getcwd()
    os.chdir(cwd)
    try:
        # `main` turns the collector off for good, as it expects the process to end.
        with patch("sys.argv", command), patch("gc.disable"), patch("gc.freeze"):
            result = CliRunner().invoke(_entry_point, input=input, catch_exceptions=False)
    finally:
        os.chdir(folder)
    streams = result.stdout_bytes.decode(), result.stderr_bytes.decode()
    return CompletedProcess(command, result.exit_code, *streams)
