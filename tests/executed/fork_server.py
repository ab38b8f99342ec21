"""Imports torch once, and then runs each Python command line that it is sent in a fork of itself.

A request is a line of JSON, and its answer the exit status. A fork ends by Python's usual exit.
"""

import gc
import json
import os
import runpy
import signal
import sys

import torch  # noqa: F401

TIMEOUT_SECONDS = 120


def serve():
    """Returns only in a fork, with its request."""
    for line in sys.stdin:
        reading, writing = os.pipe()
        if not (child := os.fork()):
            return json.loads(line)
        os.close(writing)
        os.read(reading, 1)  # It ends with the fork's own forks, which may still have to report.
        os.close(reading)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
    sys.exit()


def become(arguments, folder, environment, streams):
    signal.alarm(TIMEOUT_SECONDS)
    for number, path in enumerate(streams):
        with open(path, "ab" if number else "rb") as file:
            os.dup2(file.fileno(), number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    is_module = arguments[0] == "-m"
    sys.argv[:] = arguments[is_module:]
    home = folder if is_module else os.path.dirname(os.path.abspath(arguments[0]))
    sys.path[:1] = [home, *filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))]
    if is_module:
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    gc.freeze()  # Otherwise each fork would search all of torch for garbage.
    become(**serve())
