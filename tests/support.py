"""Samples and helpers that many tests share."""

import json
import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import in_process

ROOT = Path(__file__).parents[1]
DEVLINT = str(Path(sys.executable).with_name("devlint"))

BUG = """\
import torch
from torch import nn


class Model(nn.Module):
    def forward(self, x):
        return x + torch.ones(4)
"""
FIXED = BUG.replace("ones(4)", "ones(4, device=x.device)")


def cli(*args, command=None, **options):
    """Run devlint. No run may end in a traceback.

    It gets a process of its own if given a `command`, or an option other than `input` and `cwd`.
    """
    if command is None and options.keys() <= {"input", "cwd"}:
        assert not {"run", "server"}.intersection(args[:1]), "these take over their process"
        done = in_process.invoke(*args, **options)
    else:
        options = {"encoding": "utf-8", "capture_output": True, "timeout": 120, **options}
        done = subprocess.run([*(command or [DEVLINT]), *map(str, args)], **options)
    assert "Traceback" not in str(done.stderr)
    return done


def interruptible():
    """For `preexec_fn`. A shell's background job ignores Ctrl-C, and its children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


def findings(*args, **options):
    return json.loads(cli("check", "--output-format", "json", *args, **options).stdout)


def reported(*args, **options):
    """Each finding as `path:row code`."""
    return [
        f"{os.path.relpath(each['filename'])}:{each['location']['row']} {each['code']}"
        for each in findings(*args, **options)
    ]


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text if isinstance(text, bytes) else textwrap.dedent(text).encode())


def git(*args, check=True):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    command = ["git", *identity, "-c", "commit.gpgsign=false", *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, check=check)


def notebook(*cells, **metadata):
    """A notebook of code cells, after one of Markdown."""
    code = [
        {
            "cell_type": "code",
            "execution_count": None,
            "metadata": {},
            "outputs": [],
            "source": cell.splitlines(keepends=True),
        }
        for cell in cells
    ]
    title = {"cell_type": "markdown", "metadata": {}, "source": ["# Grüße, torch.ones(4) 😀"]}
    return {"cells": [title, *code], "metadata": metadata, "nbformat": 4, "nbformat_minor": 4}
