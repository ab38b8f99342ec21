"""What is reported for each fixture, and what its fix looks like."""

import cases
import ports
import pytest
from sampling import mostly_slow
from support import BUG, ROOT, cli

from devlint import check_source, fix_source, rules
from devlint.source.logical_lines import LogicalLines

FAULTY = [case for case in cases.ALL if case.expected]


@pytest.mark.parametrize("case", FAULTY, ids=cases.name_of)
def test_faulty_code_is_reported(case):
    found = check_source(case.source, select=case.select)
    statements = LogicalLines(case.source.split("\n"))
    for row, code in case.expected.items():
        places = (p for each in found if each.code == code for p in (each, *each.related))
        assert any(place.location.row in statements.rows(row) for place in places), found
    assert {each.code for each in found} == set(case.expected.values())
    if case.grade:
        assert [each.location.row for each in found] == list(case.expected)
        grades = {f"{d.severity} {d.fix.applicability if d.fix else 'advice'}" for d in found}
        assert grades == {case.grade}


@pytest.mark.parametrize("case", [c for c in cases.ALL if not c.expected], ids=cases.name_of)
def test_correct_look_alike_is_silent(case):
    assert check_source(case.source, select=case.select) == []


@pytest.mark.parametrize("case", [c for c in cases.FILES if c in FAULTY], ids=cases.name_of)
def test_fix_is_as_recorded(case):
    recorded = cases.FIXTURES / case.name.replace("bugs/", "fixed/")
    expected = recorded.read_text() if recorded.exists() else case.source
    assert fix_source(case.source, unsafe_fixes=True) == expected


@pytest.mark.parametrize("case", mostly_slow(FAULTY, 80), ids=cases.name_of)
def test_fixing_twice_changes_nothing_more(case):
    for unsafe in (False, True):
        once = fix_source(case.source, unsafe_fixes=unsafe)
        assert fix_source(once, unsafe_fixes=unsafe) == once


def test_every_rule_has_a_fixture():
    covered = {code for case in FAULTY for code in case.expected.values()}
    covered.update(*(each.codes for each in ports.IDIOMS))
    assert covered == rules.catalogue().keys() - {"DEV000", "DEV100", "DEV200"}


def test_rule_manual_is_current():
    manual = (ROOT / "docs" / "rules.md").read_text(encoding="utf-8")
    assert cli("rule", "--all").stdout == manual, "run `make docs`"


@pytest.mark.parametrize("package", ["tensorflow as tf", "paddle", "keras"])
def test_numpy_method_of_another_framework_is_left_alone(package):
    body = "\ndef predict(model, x):\n    return model(x).detach().numpy(), model(x).numpy()\n"
    assert len(check_source("import torch" + body)) == 2
    assert check_source(f"import {package}{body}") == []


def test_object_with_its_own_cuda_method_gets_no_fix():
    source = """import torch
device = "cuda" if torch.cuda.is_available() else "cpu"
class Batch:
    def cuda(self): return self
def step(batch):
    return batch.cuda()
"""
    assert fix_source(source, unsafe_fixes=True) == source
    plain = source.replace("def cuda", "def other")
    assert "batch.to(device)" in fix_source(plain, unsafe_fixes=True)


@pytest.mark.parametrize("ending", ["", "predict()\n"], ids=["uncalled", "called"])
def test_fix_uses_the_device_that_the_script_chose(ending):
    source = """import torch
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
model = torch.nn.Linear(4, 4).to(device)
def predict():
    return model(torch.ones(4))
"""
    fixed = fix_source(source + ending, unsafe_fixes=True)
    assert fixed == source.replace("ones(4", "ones(4, device=device") + ending


@pytest.mark.parametrize(("parameters", "is_fixed"), [("x", True), ("x, device=None", False)])
def test_closure_uses_the_global_device_unless_it_is_hidden(parameters, is_fixed):
    source = f"""import torch
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
def later({parameters}):
    return lambda: x.cuda()
"""
    assert ("x.to(device)" in fix_source(source, unsafe_fixes=True)) == is_fixed


def test_added_first_argument_keeps_the_indentation():
    source = BUG.replace("ones(4)", "rand(4).cuda(\n            non_blocking=True,\n        )")
    expected = source.replace("cuda(", "to(").replace("non_blocking", "x.device, non_blocking")
    assert fix_source(source) == expected
