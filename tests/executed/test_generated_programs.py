"""Random tensor programs: the analysis against what happens when they run."""

import random

from hypothesis import given, settings
from hypothesis import strategies as st
from running import assert_unharmed, failed, rows_in_traceback, run, run_everywhere

from devlint import check_source, fix_source

STEPS = [
    "{a} = torch.ones(4)",
    "{a} = torch.rand(4)",
    "{a} = torch.arange(4.0, device=x.device)",
    "{a} = {b}.to(x.device)",
    "{a} = {b}.cpu()",
    "{a} = {b}.type_as({c})",
    "{a} = {b}.to({c}.dtype)",
    "{a} = {b} + {c}",
    "{a} = {b} * torch.tensor(2.0)",
    "{a} = {b} * {c}.sum()",
    "{a} = {b}[torch.arange(4).flip(0)]",
    "{a} = {b}[{c}.argsort()]",
    "{a} = torch.zeros_like({b})",
    "{a} = torch.cat([{b}, {c}])[2:6]",
    "{a} = torch.where({b} > 0.5, {c}, 0.0)",
    "{a} = self.linear({b}).detach()",
    "{a} = {b}.clone(); {a}[:2] = {c}[2:]",
    "{a} = {b}.clone(); {a} += {c}",
    "{a}, {b} = {b}, {c}",
    "{a} = [{b}, {c}][1]",
    "{a} = {b} * float({c}.cpu().numpy().sum())",
]
HEAD = """\
import torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(4, 4)
    def forward(self, x):
        p = q = r = x.abs()
"""
NAMES = st.sampled_from("pqr")
STATEMENTS = st.builds(str.format, st.sampled_from(STEPS), a=NAMES, b=NAMES, c=NAMES)
DRIVER = "M(Model())(R(4))"


def program(statements):
    return HEAD + "".join(f"        {line}\n" for line in [*statements, "return p, q, r"])


def errors(source):
    return [each for each in check_source(source) if each.severity == "error"]


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(STATEMENTS, min_size=2, max_size=7))
def test_errors_are_real_and_safe_fixes_keep_the_numbers(statements):
    source = program(statements)
    before = run_everywhere(source, DRIVER)
    if not any(map(failed, before)):
        assert errors(source) == []
    assert_unharmed(before, run_everywhere(fix_source(source), DRIVER))


def row_that_raises(source, device):
    rows = rows_in_traceback(run(source, DRIVER, device))
    return rows[-1] if rows else None


def test_what_raises_is_an_error():
    chance, raising = random.Random(0), []
    for _ in range(600):
        steps = chance.choices(STEPS, k=chance.randint(4, 10))
        source = program(s.format(**{key: chance.choice("pqr") for key in "abc"}) for s in steps)
        row = row_that_raises(source, "cuda:0")
        # No rule covers a result of `.cpu()`, so the row must still raise with those on the GPU.
        kept = source.replace(".cpu()\n", ".to(x.device)\n")
        if row and row == row_that_raises(kept, "cuda:0") and not row_that_raises(source, "cpu"):
            raising.append(source)
    assert len(raising) >= 60
    assert [source.removeprefix(HEAD) for source in raising if not errors(source)] == []
