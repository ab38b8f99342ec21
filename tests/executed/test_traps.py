"""Working programs that tempt a fix to break them. Each must print the same after safe fixes."""

import contextlib
import io
import runpy
import shutil
import uuid
import warnings
from pathlib import Path

import cases
import pytest
from running import failed, pretend_gpu

from devlint import fix_source

TRAPS = sorted((cases.FIXTURES / "traps").iterdir())


def printed(path, machine):
    try:
        with machine, contextlib.redirect_stdout(io.StringIO()) as out, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            # TorchScript reads the file, and remembers classes by their module's name.
            runpy.run_path(str(path), run_name=f"program_{uuid.uuid4().hex}")
    except Exception as error:
        return error
    return out.getvalue()


def outcomes(path):
    return [printed(path, machine) for machine in (contextlib.nullcontext(), pretend_gpu())]


@pytest.mark.parametrize("trap", TRAPS, ids=lambda path: path.stem)
def test_safe_fixes_keep_what_worked(trap):
    before = outcomes(shutil.copy(trap, "before.py"))
    assert not all(map(failed, before)), before
    Path("before.py").unlink()
    Path("after.py").write_text(fix_source(trap.read_text()))
    for was, now in zip(before, outcomes("after.py"), strict=True):
        assert failed(was) or now == was
