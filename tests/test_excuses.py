"""Each excuse spares its correct program, and doesn't hide the bug beside it."""

import os

import excuse_programs
import pytest
from support import write

from devlint.engine.explanation import explain
from devlint.settings import Resolver
from devlint.verdicts import checks, grading

GRADES = (None, "warning", "error")
# It holds whenever one of the finer excuses for an argument does.
CATCH_ALL = "no-sign-of-gpu"


def verdict(program):
    """How the marked line is graded, and what devlint says of the excuses there."""
    write(program.files)
    path = os.path.abspath(program.path)
    options = Resolver(overrides={"extend_select": ("DEV",)}).for_file(path).options_for(path)
    found = explain(path, program.files[program.path], options, None, program.row).findings
    own = [f for f in found if (f.code, f.location.row) == (program.code, program.row)]
    grade = max((each.severity for each in own if not each.excuse), key=GRADES.index, default=None)
    said = [place.message for each in own for place in (each, *each.related)]
    return grade, " ".join(said)


@pytest.fixture
def switch_off(monkeypatch):
    def without(*names):
        kept = [each for each in grading.EXCUSES if each.name not in names]
        monkeypatch.setattr(grading, "EXCUSES", kept)
        grading.in_order.cache_clear()

    yield without
    grading.in_order.cache_clear()


def test_each_excuse_has_its_programs():
    checks.by_code()
    assert sorted(each.name for each in grading.EXCUSES) == excuse_programs.names()


@pytest.mark.parametrize("name", excuse_programs.names())
def test_it_alone_spares_the_correct_program(name, switch_off):
    spared, _ = excuse_programs.load(name)
    grade, said = verdict(spared)
    assert f"{name}: " in said
    assert grade != "error"
    switch_off(name, CATCH_ALL)
    assert GRADES.index(verdict(spared)[0]) > GRADES.index(grade)


@pytest.mark.parametrize("name", excuse_programs.names())
def test_it_leaves_the_bug_alone(name):
    grade, said = verdict(excuse_programs.load(name)[1])
    assert grade is not None
    assert f"{name}: " not in said
