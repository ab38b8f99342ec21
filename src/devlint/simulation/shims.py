"""Stands in for `python` and its launchers on the `PATH`, as a shell may replace `PYTHONPATH`."""

from __future__ import annotations

import os
import shlex
import shutil
import sys
from pathlib import Path

from devlint.knowledge.execution import LAUNCHERS

# Both the shell and Python can run it, so `python $(which torchrun)` works too.
_SHIM = """\
#!/bin/sh
'''exec' {python} -IS "$0" "$@"
'''
import sys
sys.path.append({home!r})
from devlint.simulation.stubs.launching import pass_on
pass_on(*sys.argv)
"""


def folder_in(run_folder: str) -> str:
    return os.path.join(run_folder, "shims")


def create(run_folder: str) -> None:
    """Only for the commands that are there, as a script may ask."""
    folder = Path(folder_in(run_folder))
    folder.mkdir()
    text = _SHIM.format(python=shlex.quote(sys.executable), home=str(Path(__file__).parents[2]))
    for name in filter(shutil.which, {*LAUNCHERS, f"python3.{sys.version_info.minor}"}):
        (folder / name).write_text(text, "utf-8")
        (folder / name).chmod(0o700)
