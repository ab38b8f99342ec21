"""Runs commands in processes that have torch imported already, which saves two seconds each."""

import atexit
import json
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

from support import DEVLINT

# The server outlives the test that starts it, so it must not get that test's environment.
_ENVIRONMENT = dict(os.environ)


@cache
def _server():
    command = [sys.executable, Path(__file__).with_name("fork_server.py")]
    options = {"cwd": Path(__file__).parent, "env": _ENVIRONMENT, "text": True}
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options)
    atexit.register(server.communicate)
    return server


def python(*args, input="", cwd="."):
    """As `python SCRIPT ...` or `python -m MODULE ...`."""
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("stdin", "stdout", "stderr")]
        streams[0].write_text(input, "utf-8")
        request = {
            "arguments": [*map(str, args)],
            "folder": os.path.abspath(cwd),
            "environment": dict(os.environ),
            "streams": [*map(str, streams)],
        }
        print(json.dumps(request), file=_server().stdin, flush=True)
        status = int(_server().stdout.readline())
        stdout, stderr = (each.read_text("utf-8") for each in streams[1:])
    return subprocess.CompletedProcess(args, status, stdout, stderr)


def devlint_run(*args, **options):
    """`devlint run`, through the installed command. No run may end in a traceback."""
    done = python(DEVLINT, "run", *args, **options)
    assert "Traceback" not in done.stderr
    return done
