"""Loads `fixtures/torch`: what torch's CUDA build answered, without a GPU.

`idioms.txt` and `numpy.txt` have `works` or `raises`, and then statements that work on the CPU.
Those use the names in `TENSORS`. To ask something new, add a line to `idioms.txt` and run
`make answers`.

`mixes.txt` has an operation, the number of a sample, and a word such as `Gc:g` for each mix. Each
tensor has a letter: `c` for the CPU, and `g` and `h` for two GPUs, in capitals unless it is 0-dim.
After the colon come the devices of the results, or `raises`, or `?` if that couldn't be told.

`dtypes.txt` has an operation, and a word such as `hf:raises` for each call with all tensors on a
GPU. The letters give the dtypes of its float tensors, and the last goes for the rest: `f` for
float32, `h` for float16, `b` for bfloat16 and `i` for int64. In capitals, the call is under
autocast. After the colon come the results' dtypes, with `x` for any other.

`refusals.txt` has the same for each program of `refusal_programs.py`, by its name.

`differences.txt` is written by hand. Under `== WHO: REASON` it lists the idioms and operations that
the `analysis`, the `judge` or the `simulation` is known to get wrong. `dtypes` stands for the
simulation's answers to `dtypes.txt`.
"""

import re
from pathlib import Path

FOLDER = Path(__file__).parent / "fixtures" / "torch"
WORKS, RAISES, UNTOLD = "works", "raises", "?"
REFUSING_RULES = ("DEV021", "DEV022", "DEV023")
DEVICES = {"c": "cpu", "g": "cuda:0", "h": "cuda:1"}
HEAD = """\
import numpy as np
import torch
import torch.distributions as D
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
"""
TENSORS = {
    "c": "torch.ones(3)",
    "C": "torch.ones(3, 3)",
    "s": "torch.tensor(1.0)",
    "ci": "torch.tensor([0, 1])",
    "cm": "torch.tensor([True, False, True])",
    "g": "torch.ones(3).to(device)",
    "G": "torch.ones(3, 3).to(device)",
    "gs": "torch.tensor(1.0).to(device)",
    "gi": "torch.tensor([0, 1]).to(device)",
    "gm": "torch.tensor([True, False, True]).to(device)",
    "H": "torch.ones(2, 8, 3).to(device)",
}


def program(idiom):
    used = (name for name in TENSORS if re.search(rf'(?<![\w."]){name}\b', idiom))
    lines = [*(f"{name} = {TENSORS[name]}" for name in used), *idiom.split("; ")]
    return HEAD + "\n".join(lines) + "\n"


def _lines(name):
    return (FOLDER / f"{name}.txt").read_text("utf-8").splitlines()


def idioms(name):
    """The answer to each idiom of a file."""
    return {idiom: answer for answer, idiom in (line.split(None, 1) for line in _lines(name))}


def mixes():
    """The answers, by operation, sample and mix."""
    return {
        (name, int(number), word.partition(":")[0]): word.partition(":")[2]
        for name, number, *words in map(str.split, _lines("mixes"))
        for word in words
    }


def casts():
    """The answers, by operation and dtypes."""
    return {
        (name, word.partition(":")[0]): word.partition(":")[2]
        for name, *words in map(str.split, _lines("dtypes"))
        for word in words
    }


def differences(who):
    found, is_theirs = set(), False
    for line in filter(None, _lines("differences")):
        if line.startswith("== "):
            is_theirs = who in line[3:].partition(":")[0].split(", ")
        elif is_theirs:
            found.add(line)
    return found
