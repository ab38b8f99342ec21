"""Correct programs give no finding under `devlint run`, and print what they print on the CPU."""

import re

import pytest
from forked import devlint_run, python
from sampling import slow
from support import ROOT

FOLDER = ROOT / "tests/fixtures/ordinary"
NAMES = sorted(each.stem for each in FOLDER.glob("*.py") if each.stem != "shared")
QUICK = {"backward", "saving"}
ALSO_ON_MPS = {"loaders", "saving"}
UNDER_AUTOCAST = {"lightning_trainer", "mixed_precision"}


def numbers_in(text):
    return [*map(float, re.findall(r"-?\d+\.\d+(?:e-?\d+)?", text))]


def warnings_in(errors):
    return set(re.findall(r"\w*Warning: .*", errors))


@pytest.mark.parametrize("name", [each if each in QUICK else slow(each) for each in NAMES])
def test_program(project, monkeypatch, name):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    script, plain = FOLDER / f"{name}.py", project / "plain"
    plain.mkdir()
    on_cpu = python(script, cwd=plain)
    assert on_cpu.returncode == 0, on_cpu.stderr
    for device in ("cuda", "mps") if name in ALSO_ON_MPS else ("cuda",):
        simulated = project / device
        simulated.mkdir()
        done = devlint_run("--device", device, script, cwd=simulated)
        assert done.returncode == 0, done.stderr
        assert "unsupported" not in done.stderr
        if name in UNDER_AUTOCAST:
            assert (
                numbers_in(done.stdout) == pytest.approx(numbers_in(on_cpu.stdout), abs=0.01) != []
            )
        else:
            assert done.stdout == on_cpu.stdout != ""
        if device == "cuda":  # A real Mac has warnings of its own.
            assert warnings_in(done.stderr) <= warnings_in(on_cpu.stderr)
        if name == "saving":
            assert (simulated / "state.pt").read_bytes() == (plain / "state.pt").read_bytes()
