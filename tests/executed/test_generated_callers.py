"""Random programs with optional arguments, guards, aliases and several callers.

Each call that works before the safe fixes must give the same afterwards, on the same device.
"""

import random
import textwrap

import pytest
from running import assert_unharmed, failed, run_everywhere
from sampling import slow

from devlint import fix_source

HEADERS = [
    "def work(x, scale=None, flag=False):",
    "def work(x: torch.Tensor, scale=None, flag=False):",
    "def work(x=None, scale=None, flag=False):",
    "def work(x: torch.Tensor, scale: torch.Tensor | None = None, flag=False):",
]
BIRTHS = [
    "made = torch.ones(4)",
    "made = torch.rand(4)",
    "made = torch.arange(4.0).cuda()",
    "made = torch.from_numpy(TABLE)",
    "made = torch.ones(4).type_as(x)",
    "made = torch.ones(4) if scale is None else scale",
    "made = ramp()",
]
ASIDES = [
    "pass",
    "alias = made; alias += 1",
    "kept.append(made)",
    "kept.append(float(made.numpy()[0]))",
    "kept.append(made + torch.ones(4))",
    "if x is None: return made",
    "if not isinstance(x, torch.Tensor): return made * 2",
    "if flag: return made",
    "if flag: x = 2.0",
    "if flag: x = x.cpu()",
    "kept.append(x.view(-1).sum())",
]
MEETINGS = [
    "out = x.view(-1) * made",
    "out = x * made",
    "out = torch.cat([x, made])",
    "out = blend(x, made)",
    "out = blend(made, scale if flag else x)",
    "made += x.abs(); out = made",
    "out = sum(row * made for row in [x.abs(), x])",
]
GUARDS = [
    "{}",
    "if flag:\n{}",
    "if x is not None:\n{}",
    "if scale is not None:\n{}",
    "if torch.is_tensor(x):\n{}",
    "for _ in range(int(flag)):\n{}",
    "try:\n{}\nexcept RuntimeError:\n    out = made",
    "def later():\n    nonlocal made, out\n{}\nif flag:\n    later()",
]
ARGUMENTS = [
    "R(4)",
    "R(4), flag=True",
    "R(4), R(4), True",
    "R(4), torch.ones(4)",
    "torch.ones(4)",
    "torch.ones(4), flag=True",
    "torch.tensor(2.0), flag=True",
    "2.0",
    "2.0, flag=True",
    "None",
]
FRAME = """\
import numpy as np
import torch
TABLE = np.ones(4, dtype="float32")
kept = []
def ramp():
    return torch.arange(4.0)
def blend(first, second):
    return first.abs() + second
{header}
    out = None
{body}
    return out
{callers}
"""
DRIVER = """\
out = caller_{}(R)
out, kept, TABLE, [t.is_cuda for t in [out, *kept] if torch.is_tensor(t)]
"""
CALLERS = 4


def program(chance):
    guard, meeting = chance.choice(GUARDS), chance.choice(MEETINGS)
    guarded = meeting if guard == "{}" else guard.format(f"    {meeting}")
    before, between, after = chance.choices(ASIDES, k=3)
    lines = [before * ("made" not in before), chance.choice(BIRTHS), between, guarded, after]
    calls = enumerate(chance.sample(ARGUMENTS, CALLERS))
    return FRAME.format(
        header=chance.choice(HEADERS),
        body=textwrap.indent("\n".join(lines), "    "),
        callers="\n".join(f"def caller_{n}(R):\n    return work({given})" for n, given in calls),
    )


@pytest.mark.parametrize(("seed", "programs"), [(0, 520), slow(1, 700), slow(2, 700)])
def test_safe_fixes_keep_every_call_that_worked(seed, programs):
    chance, compared, repaired = random.Random(seed), 0, 0
    for source in (program(chance) for _ in range(programs)):
        fixed = fix_source(source)
        for driver in map(DRIVER.format, range(CALLERS)) if fixed != source else ():
            before, after = run_everywhere(source, driver), run_everywhere(fixed, driver)
            try:
                assert_unharmed(before, after)
            except AssertionError as error:
                raise AssertionError(f"{source}\nbecame\n{fixed}\nunder\n{driver}") from error
            compared += sum(not failed(each) for each in before)
            repaired += sum(failed(a) and not failed(b) for a, b in zip(before, after, strict=True))
    # If fewer fixes become safe, generate more programs: these floors never go down.
    assert compared > 300
    assert repaired > 200
