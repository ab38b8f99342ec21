"""What an excuse spares really works, and the bug beside it really fails."""

import sys

import excuse_programs
import pytest
from device_errors import is_about
from running import DEVICES, failed, run
from support import write

# These rules report code that works here, but is fragile, slow or tied to one kind of machine.
NEED_NOT_RAISE = ("DEV003", "DEV014", "DEV017", "DEV101")


@pytest.fixture
def outcomes(project, monkeypatch):
    monkeypatch.syspath_prepend(project)

    def run_on_each_device(program):
        write(program.files)
        first = next(iter(program.files.values()))
        for device in (*DEVICES, "mps") if "mps" in first else DEVICES:
            yield run(first, program.driver, device)
            for path in program.files:
                sys.modules.pop(path.removesuffix(".py").replace("/", "."), None)

    return lambda program: [*run_on_each_device(program)]


@pytest.mark.parametrize("name", excuse_programs.names())
def test_spared_program_works(name, outcomes):
    spared, _ = excuse_programs.load(name)
    assert spared.driver
    assert [*filter(failed, outcomes(spared))] == []


@pytest.mark.parametrize("name", excuse_programs.names())
def test_bug_fails(name, outcomes):
    _, bug = excuse_programs.load(name)
    errors = [*filter(failed, outcomes(bug))]
    assert errors or bug.code in NEED_NOT_RAISE
    assert all(is_about(each, [bug.code]) for each in errors), errors
