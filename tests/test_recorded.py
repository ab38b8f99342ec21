"""The analysis, against what torch's CUDA build answered."""

import cases
import pytest
import recorded
import refusal_programs

from devlint import check_source


def is_reported(idiom, severities=("error", "warning")):
    return any(each.severity in severities for each in check_source(recorded.program(idiom)))


@pytest.mark.parametrize("name", ["idioms", "numpy"])
def test_what_works_gets_no_error(name):
    working = {idiom for idiom, answer in recorded.idioms(name).items() if answer == recorded.WORKS}
    assert len(working) > 50
    false = {idiom for idiom in working if is_reported(idiom, ["error"])}
    assert false == recorded.differences("analysis") & working


@pytest.mark.parametrize("name", ["idioms", "numpy"])
def test_what_raises_is_found(name):
    answers = recorded.idioms(name)
    raising = [idiom for idiom, answer in answers.items() if answer == recorded.RAISES]
    assert len(raising) > 150
    missed = {idiom for idiom in raising if not is_reported(idiom)}
    assert missed == recorded.differences("analysis") & {*raising}


@pytest.mark.parametrize("case", refusal_programs.ALL, ids=cases.name_of)
def test_a_refusal_is_reported_if_it_raises(case):
    is_found = any("cuda" in each.fails_on for each in check_source(case.source))
    answer = recorded.idioms("refusals").get(case.name)
    assert answer == (recorded.RAISES if is_found else recorded.WORKS), "make answers"
