"""Fixes are proven by running the code before and after them."""

import re

import cases
import pytest
from running import assert_same, assert_unharmed, failed, run_everywhere

from devlint import check_source, fix_source, rules

RUNNABLE = [case for case in cases.ALL if case.driver is not None]
EXAMPLE_DRIVERS = {
    "DEV006": "total(torch.rand(4, 4), d)",
    "DEV007": "model(R(3, 4))",
    "DEV014": "m = M(nn.Linear(2, 2)); torch.save(m.state_dict(), 'w'); restore(m, 'w'); m.weight",
    "DEV015": "predict(torch.rand(3, 4), d)",
    "DEV017": "total(torch.rand(4, 4), d)",
    "DEV020": "fit(torch.rand(3, 4), d)",
}
EXAMPLES_WITHOUT_FIX = {"DEV017", "DEV020"}


@pytest.mark.parametrize("case", RUNNABLE, ids=cases.name_of)
def test_case(case):
    found = check_source(case.source)
    before = run_everywhere(case.source, case.driver)
    if not case.expected:
        assert not any(map(failed, before)), before
    if any(each.severity == "error" for each in found):
        assert any(map(failed, before))

    assert_unharmed(before, run_everywhere(fix_source(case.source), case.driver))

    if found and all(each.fix for each in found):
        after = run_everywhere(fix_source(case.source, unsafe_fixes=True), case.driver)
        for outcome in after:
            assert_same(after[0], outcome)


@pytest.mark.parametrize("code", [c for c in rules.catalogue() if c not in ("DEV000", "DEV100")])
def test_documented_example(code, project):
    blocks = re.findall(r"```python\n(.*?)```", rules.explanation(code), re.DOTALL)
    wrong, right = (f"import pyro\nimport torch\nfrom torch import nn\n{each}" for each in blocks)
    found = check_source(wrong)
    assert [each.code for each in found] == [code]
    assert fix_source(wrong, unsafe_fixes=True) == (
        wrong if code in EXAMPLES_WITHOUT_FIX else right
    )
    assert check_source(right) == []

    driver = EXAMPLE_DRIVERS.get(code, "M(Model())(R(3, 4))")
    before, after = run_everywhere(wrong, driver), run_everywhere(right, driver)
    assert any(map(failed, before)) == (found[0].severity == "error")
    for outcome in after:
        assert_same(after[0], outcome)
