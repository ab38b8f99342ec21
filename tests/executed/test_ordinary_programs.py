"""Correct programs give no finding under `devlint run`, and print what they print on the CPU."""

import re
import subprocess
import sys

import pytest
from support import ROOT, cli

FOLDER = ROOT / "tests/fixtures/ordinary"
NAMES = sorted(each.stem for each in FOLDER.glob("*.py") if each.stem != "shared")
RUNS = [(name, "cuda") for name in NAMES] + [("loaders", "mps"), ("saving", "mps")]


def warnings_in(errors):
    return set(re.findall(r"\w*Warning: .*", errors))


@pytest.mark.parametrize(("name", "device"), RUNS)
def test_program(project, monkeypatch, name, device):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")
    plain, simulated = project / "plain", project / "simulated"
    plain.mkdir(), simulated.mkdir()
    script = FOLDER / f"{name}.py"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, script], cwd=plain, **pipes) as on_cpu:
        done = cli("run", "--device", device, script, cwd=simulated)
        expected, expected_errors = on_cpu.communicate()
    assert (done.returncode, on_cpu.returncode) == (0, 0), done.stderr
    assert "unsupported" not in done.stderr
    assert done.stdout == expected != ""
    if device == "cuda":  # A real Mac has warnings of its own.
        assert warnings_in(done.stderr) <= warnings_in(expected_errors)
    if name == "saving":
        assert (simulated / "state.pt").read_bytes() == (plain / "state.pt").read_bytes()
