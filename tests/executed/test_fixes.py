"""Fixes are proven by running the code before and after them.

A fixture may fail only with its rule's error, on a line of its finding or one marked `# fails
here`.
"""

import re

import cases
import pytest
from device_errors import is_about
from running import DEVICES, assert_same, assert_unharmed, failed, rows_in_traceback, run_everywhere

from devlint import check_source, fix_source, rules
from devlint.source.logical_lines import LogicalLines

RUNNABLE = [case for case in cases.ALL if case.driver is not None]
EXAMPLE_DRIVERS = {
    "DEV006": "total(torch.rand(4, 4), d)",
    "DEV007": "model(R(3, 4))",
    "DEV014": "m = M(nn.Linear(2, 2)); torch.save(m.state_dict(), 'w'); restore(m, 'w'); m.weight",
    "DEV015": "predict(torch.rand(3, 4), d)",
    "DEV017": "total(torch.rand(4, 4), d)",
    "DEV019": "blank(3)",
    "DEV101": "predict(nn.Linear(4, 1), torch.rand(3, 4))",
    "DEV020": "fit(torch.rand(3, 4), d)",
    "DEV021": "total(0.5, d)",
}


def machines_for(source):
    return (*DEVICES, "mps") if "mps" in source else DEVICES


def assert_alike(outcomes):
    """MPS has float32 where the others have float64."""
    for outcome in outcomes[: len(DEVICES)]:
        assert_same(outcomes[0], outcome)
    for outcome in outcomes[len(DEVICES) :]:
        assert_same((outcomes[0][0].replace("float64", "float32"), outcomes[0][1]), outcome)


def rows_that_may_raise(case, found):
    rows = [place.location.row for each in found for place in (each, *each.related)]
    statements = LogicalLines(case.source.split("\n"))
    return {row for each in (*rows, *case.failing_rows) for row in statements.rows(each)}


@pytest.mark.parametrize("case", RUNNABLE, ids=cases.name_of)
def test_case(case):
    found = check_source(case.source, select=case.select)
    devices = machines_for(case.source)
    before = run_everywhere(case.source, case.driver, devices)
    for error in filter(failed, before):
        assert is_about(error, case.expected.values()), repr(error)
        assert rows_that_may_raise(case, found).intersection(rows_in_traceback(error)), repr(error)
    if any(each.severity == "error" for each in found):
        assert any(map(failed, before))

    safely_fixed, after = fix_source(case.source, select=case.select), before
    if safely_fixed != case.source:
        after = run_everywhere(safely_fixed, case.driver, devices)
        assert_unharmed(before, after)

    if found and all(each.fix for each in found):
        fixed = fix_source(case.source, select=case.select, unsafe_fixes=True)
        assert fixed != case.source
        if fixed != safely_fixed:
            after = run_everywhere(fixed, case.driver, devices)
        assert_alike(after)


@pytest.mark.parametrize("code", sorted(rules.catalogue().keys() - {"DEV000", "DEV100", "DEV200"}))
def test_documented_example(code, project):
    blocks = re.findall(r"```python\n(.*?)```", rules.explanation(code), re.DOTALL)
    prelude = "import numpy as np\nimport pyro\nimport torch\nfrom torch import nn\n"
    wrong, right = (prelude + each for each in blocks)
    selection = {"select": ["DEV0", code]}
    found = check_source(wrong, **selection)
    assert [each.code for each in found] == [code] * (1 + (code == "DEV101"))
    fixed = fix_source(wrong, unsafe_fixes=True, **selection)
    has_fix = "There is none" not in rules.explanation(code).partition("### Fix")[2]
    assert fixed == (right if has_fix else wrong)
    assert check_source(right, **selection) == []

    driver, devices = EXAMPLE_DRIVERS.get(code, "M(Model())(R(3, 4))"), machines_for(right)
    before, after = (run_everywhere(each, driver, devices) for each in (wrong, right))
    is_elsewhere = found[0].caveat.startswith(("other-machine", "never-moved"))
    assert any(map(failed, before)) == (found[0].severity == "error" or is_elsewhere)
    for error in filter(failed, before):
        assert is_about(error, [code]) and rows_in_traceback(error), repr(error)
    assert_alike(after)
