"""Random tensor programs: the analysis against what happens when they run."""

from hypothesis import given, settings
from hypothesis import strategies as st
from running import assert_unharmed, failed, run_everywhere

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


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.lists(STATEMENTS, min_size=2, max_size=7))
def test_errors_are_real_and_safe_fixes_keep_the_numbers(statements):
    source = HEAD + "".join(f"        {line}\n" for line in [*statements, "return p, q, r"])
    driver = "M(Model())(R(4))"
    before = run_everywhere(source, driver)
    if not any(map(failed, before)):
        assert [each for each in check_source(source) if each.severity == "error"] == []
    assert_unharmed(before, run_everywhere(fix_source(source), driver))
