"""Loads the programs in `fixtures/porting/idioms.txt`, and ports folders."""

import re
from typing import NamedTuple

from cases import FIXTURES
from support import cli

from devlint.rules.fixes import device_code

PROJECT = FIXTURES / "porting"
SELECTION = ("--select", "DEV002,DEV019,DEV101")
PRELUDE = """import argparse
import os
import sys
import numpy as np
import torch
from torch import nn
"""
CHOICE = (
    '"cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"'
)
# The fixture has these in short.
ABRIDGED = {
    "<module with setter>\n": device_code.module(has_switch=True),
    "<module>\n": device_code.module(has_switch=False),
    "<get_device and set_device>": device_code.functions("get_device", "set_device"),
    "<get_device>": device_code.functions("get_device", ""),
    "<choice>": CHOICE,
}


class Idiom(NamedTuple):
    """Its `main.py` leaves tensors in `result`."""

    name: str
    codes: set[str]  # Those that are reported before the port,
    left: set[str]  # and after it.
    before: dict[str, str]
    after: dict[str, str]


def _files(text):
    for short, whole in ABRIDGED.items():
        text = text.replace(short, whole)
    parts = re.split(r"(?m)^# file: (.*)\n", text)
    return dict(zip(parts[1::2], parts[2::2], strict=True)) or {"main.py": PRELUDE + parts[0]}


def _idioms():
    """`== title [codes] leaves codes`, a program, `-->`, and the ported program if it differs."""
    for block in re.split(r"(?m)^== ", (PROJECT / "idioms.txt").read_text())[1:]:
        heading, _, rest = block.partition("\n")
        name, codes, left = re.fullmatch(r"(.*) \[(.*)\](.*)", heading).groups()
        before, _, after = rest.partition("-->\n")
        codes, left = (set(re.findall(r"DEV\d+", each)) for each in (codes, left))
        yield Idiom(name, codes, left, _files(before), _files(after or before))


IDIOMS = list(_idioms())


def port(*options):
    return cli("fix", "--unsafe-fixes", "--no-cache", *SELECTION, *options)


def python_files(folder):
    paths = sorted(folder.rglob("*.py"))
    return {path.relative_to(folder).as_posix(): path.read_text() for path in paths}
