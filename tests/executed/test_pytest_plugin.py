"""`pytest --devlint-gpu`, through the real pytest."""

import re
import sys

import pytest
from support import cli, write

TESTS = """\
import pytest
import torch
from conftest import HAS_GPU

pytestmark = pytest.mark.skipif(not HAS_GPU, reason="no GPU")

def mix():
    return torch.ones(2).cuda() + torch.ones(2)

@pytest.fixture
def mixed():
    return mix()

def test_clean():
    assert torch.ones(2).cuda().is_cuda

def test_mixing():
    assert mix().is_cuda

def test_mixing_again():
    mix()

def test_fixture(mixed):
    pass

def test_clean_after():
    pass

def test_wrong_too():
    assert not mix().is_cuda

def test_expecting():
    with pytest.raises(RuntimeError, match="same device"):
        mix()

@pytest.mark.xfail(strict=True)
def test_known():
    mix()

@pytest.mark.xfail(False, reason="elsewhere")
def test_known_elsewhere():
    mix()

def test_hidden():
    torch.ones(2).cuda().numpy()  # noqa: DEV200

def test_unsupported():
    torch.cuda.cudart()
"""
CONFTEST = "import torch\nHAS_GPU = torch.accelerator.is_available()\n"


def outcomes(*options):
    done = cli("-v", "-rs", "--tb=short", *options, command=[sys.executable, "-m", "pytest"])
    return dict(re.findall(r"::test_(\w+) ([A-Z]+)", done.stdout)), done


def test_runs_gpu_tests_and_fails_those_with_a_finding():
    write({"test_it.py": TESTS, "conftest.py": CONFTEST})
    assert set(outcomes()[0].values()) == {"SKIPPED"}
    found, done = outcomes("--devlint-gpu")
    assert found == {
        **dict.fromkeys(["clean", "clean_after", "expecting", "hidden"], "PASSED"),
        **dict.fromkeys(["mixing", "mixing_again", "fixture", "wrong_too"], "FAILED"),
        "known_elsewhere": "FAILED",
        "known": "XFAIL",
        "unsupported": "SKIPPED",
    }
    assert (done.returncode, done.stdout.count("error[DEV200]")) == (1, 5)
    assert "test_it.py:8:" in done.stdout
    assert "unsupported: the pretend GPU can't simulate" in done.stdout


def test_a_finding_in_an_import_fails_the_run():
    bug = "import torch\ntorch.ones(2).cuda().numpy()\n"
    write({"test_a.py": "def test_a(): pass", "test_b.py": bug + "def test_b(): pass"})
    assert outcomes("--devlint-gpu")[0] == {"a": "PASSED", "b": "FAILED"}
    write({"conftest.py": bug})
    _, done = outcomes("--devlint-gpu", "test_a.py")
    assert (done.returncode, "conftest.py:2:" in done.stdout) == (1, True)


def test_other_machines():
    body = "assert (str(torch.ones(1).to(0).device), torch.accelerator.device_count()) == "
    write({"test_it.py": f"import torch\ndef test_mac(): {body}('mps:0', 1)\n"})
    write({"test_two.py": f"import torch\ndef test_two(): {body}('cuda:0', 2)\n"})
    on_mac = outcomes("--devlint-gpu", "--devlint-device", "mps")[0]
    assert on_mac == {"mac": "PASSED", "two": "FAILED"}
    assert outcomes("--devlint-gpu", "--devlint-gpus=2")[0] == {"mac": "FAILED", "two": "PASSED"}


@pytest.mark.parametrize(
    ("before", "cause"),
    [
        ("sys.modules['torch'] = None", "needs torch"),
        ("sys.argv += ['--devlint-gpus=0']", "at least 1"),
    ],
)
def test_bad_usage(before, cause):
    code = f"import sys, pytest; {before}; sys.exit(pytest.main())"
    done = cli("--devlint-gpu", command=[sys.executable, "-c", code])
    assert (done.returncode, cause in done.stdout + done.stderr) == (4, True)


def test_not_inside_devlint_run():
    done = cli("run", "-m", "pytest", "--devlint-gpu")
    assert (done.returncode, "not both" in done.stderr) == (4, True)
