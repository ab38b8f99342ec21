"""Working programs that tempt a fix to break them. The folder of each records what it draws."""

import contextlib
import io
import runpy
import uuid
import warnings
from pathlib import Path

import cases
import pytest
from running import failed, pretend_gpu

from devlint import check_source, fix_source

TRAPS = cases.FIXTURES / "traps"
# The grades of the fixes that a folder's programs draw.
GRADES = {
    "safe": {"safe"},
    "safe_and_unsafe": {"safe", "unsafe"},
    "unsafe_harmful": {"unsafe"},
    "unsafe_harmless": {"unsafe"},
    "advice": set(),
    "no_finding": set(),
}


def traps_in(*folders):
    paths = [path for folder in folders for path in sorted((TRAPS / folder).glob("*.py"))]
    return pytest.mark.parametrize("trap", paths, ids=lambda p: f"{p.parent.name}/{p.stem}")


def printed(path, machine):
    try:
        with machine, contextlib.redirect_stdout(io.StringIO()) as out, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # TorchScript reads the file, and remembers classes by their module's name.
            runpy.run_path(str(path), run_name=f"program_{uuid.uuid4().hex}")
    except Exception as error:
        return error
    return out.getvalue()


def outcomes(name, source):
    path = Path(name).absolute()
    path.write_text(source)
    found = [printed(path, machine) for machine in (contextlib.nullcontext(), pretend_gpu())]
    path.unlink()
    return found


def working_outcomes(source):
    found = outcomes("before.py", source)
    assert any(each and not failed(each) for each in found), found
    return found


def graded_source(trap):
    source, folder = trap.read_text(), trap.parent.name
    found = check_source(source)
    assert "DEV000" not in [each.code for each in found]
    grades = {each.fix.applicability for each in found if each.fix}
    assert (grades, bool(found)) == (GRADES[folder], folder != "no_finding"), "another folder?"
    return source


def damage(source, fixed):
    """Each output that the fix changed, with what became of it."""
    assert fixed != source
    pairs = zip(working_outcomes(source), outcomes("after.py", fixed), strict=True)
    return [(was, now) for was, now in pairs if not failed(was) and now != was]


def test_every_trap_is_in_a_known_folder():
    assert {path.parent for path in TRAPS.rglob("*.py")} == {TRAPS / each for each in GRADES}


@traps_in("safe", "safe_and_unsafe")
def test_safe_fixes_keep_what_worked(trap):
    source = graded_source(trap)
    assert damage(source, fix_source(source)) == []


@traps_in("unsafe_harmful", "unsafe_harmless")
def test_unsafe_fixes_are_withheld_and_do_the_recorded_harm(trap):
    source = graded_source(trap)
    assert fix_source(source) == source
    harm = damage(source, fix_source(source, unsafe_fixes=True))
    assert bool(harm) == (trap.parent.name == "unsafe_harmful"), harm


@traps_in("advice", "no_finding")
def test_working_program_draws_no_fix(trap):
    source = graded_source(trap)
    assert fix_source(source, unsafe_fixes=True) == source
    working_outcomes(source)
