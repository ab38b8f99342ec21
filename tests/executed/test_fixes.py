"""Fixes are proven by running the code before and after them."""

import re

import cases
import pytest
from running import DEVICES, assert_same, assert_unharmed, failed, run_everywhere

from devlint import check_source, fix_source, rules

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
}
EXAMPLES_WITHOUT_FIX = {"DEV017", "DEV020"}


def machines_for(source):
    return (*DEVICES, "mps") if "mps" in source else DEVICES


def assert_alike(outcomes):
    """MPS has float32 where the others have float64."""
    for outcome in outcomes[: len(DEVICES)]:
        assert_same(outcomes[0], outcome)
    for outcome in outcomes[len(DEVICES) :]:
        assert_same((outcomes[0][0].replace("float64", "float32"), outcomes[0][1]), outcome)


@pytest.mark.parametrize("case", RUNNABLE, ids=cases.name_of)
def test_case(case):
    found = check_source(case.source)
    devices = machines_for(case.source)
    before = run_everywhere(case.source, case.driver, devices)
    if not case.expected:
        assert not any(map(failed, before)), before
    if any(each.severity == "error" for each in found):
        assert any(map(failed, before))

    assert_unharmed(before, run_everywhere(fix_source(case.source), case.driver, devices))

    if found and all(each.fix for each in found):
        after = run_everywhere(fix_source(case.source, unsafe_fixes=True), case.driver, devices)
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
    assert fixed == (wrong if code in EXAMPLES_WITHOUT_FIX else right)
    assert check_source(right, **selection) == []

    driver, devices = EXAMPLE_DRIVERS.get(code, "M(Model())(R(3, 4))"), machines_for(right)
    before, after = (run_everywhere(each, driver, devices) for each in (wrong, right))
    assert any(map(failed, before)) == (found[0].severity == "error")
    assert_alike(after)
