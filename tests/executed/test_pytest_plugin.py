"""`pytest --devlint-gpu`, through the real pytest."""

import re
import sys
from pathlib import Path

import pytest
from forked import devlint_run, python
from sampling import slow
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


@pytest.fixture(autouse=True)
def few_plugins(monkeypatch):
    """The others that are installed take longer to load than these tests take to run."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p devlint -p xdist")


def outcomes(*options):
    done = python("-m", "pytest", "-v", "-rs", "--tb=short", *options)
    assert "Traceback" not in done.stderr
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


SCATTERED = {
    "conftest.py": """\
        import contextlib, pytest, torch
        torch.ones(2).cuda().numpy()
        with contextlib.suppress(Exception): torch.cuda.cudart()

        @pytest.fixture(scope="session", autouse=True)
        def shared():
            yield
            torch.ones(2).cuda().numpy()

        def pytest_unconfigure():
            torch.ones(2).cuda().numpy()
    """,
    "test_skipped.py": """\
        import pytest, torch
        torch.ones(2).cuda().numpy()
        @pytest.mark.skip
        def test_skipped(): pass
    """,
    "test_deselected.py": """\
        import torch
        torch.ones(2).cuda().numpy()
        def test_unwanted(): pass
    """,
    "test_xfail.py": """\
        import contextlib, pytest, torch
        torch.ones(2).cuda().numpy()
        @pytest.mark.xfail
        @pytest.mark.parametrize("n", range(4))
        def test_known(n):
            with contextlib.suppress(Exception): torch.cuda.cudart()
            torch.save(n, "earlier.pt"), torch.save(n, "own.pt")
            assert False
    """,
    "earlier.pt": "precious",
}
WORKERS = pytest.mark.parametrize("workers", ["-n0", slow("-n2")])  # Each worker imports torch.
SUCCESS = "found no device failure"


@WORKERS
def test_what_no_test_is_blamed_for_is_reported_once(workers):
    write(SCATTERED)
    _, done = outcomes("--devlint-gpu", workers, "-k", "not unwanted", "--no-summary")
    assert (done.returncode, SUCCESS in done.stdout) == (1, False)
    assert sorted(re.findall(r"--> (\w+)\.py:(\d+)", done.stdout)) == [
        *(("conftest", row) for row in ("11", "2", "8")),
        *((name, "2") for name in ("test_deselected", "test_skipped", "test_xfail")),
    ]
    gaps = re.findall(r"warning: unsupported: .* at (.*)", done.stdout)
    assert sorted(gaps) == ["conftest.py:3", "test_xfail.py:6"]
    (copy,) = Path().glob("*.before-devlint-*")
    assert (copy.read_text(), done.stdout.count(f"is kept as {copy}")) == ("precious", 1)


@WORKERS
def test_fails_unless_something_ran_on_the_gpu(workers):
    tests = "import torch\ndef test_cpu(): torch.ones(2)\ndef test_gpu(): torch.ones(2).cuda()\n"
    write({"test_it.py": tests})
    _, done = outcomes("--devlint-gpu", workers, "-k", "test_cpu")
    assert (done.returncode, SUCCESS in done.stdout) == (2, False)
    assert "nothing was checked" in done.stdout
    _, done = outcomes("--devlint-gpu", workers)
    assert (done.returncode, SUCCESS in done.stdout) == (0, True)
    assert "\n1 operation ran on the pretend GPU." in done.stdout


@pytest.mark.parametrize("option", ["--collect-only", "--fixtures", "--setup-plan", "--help"])
def test_listing_needs_no_gpu(option):
    write({"test_it.py": "def test_it(): pass"})
    _, done = outcomes("--devlint-gpu", option)
    assert (done.returncode, "ran on the pretend GPU" in done.stdout) == (0, False)


@pytest.mark.parametrize(
    ("ending", "workers"),
    [("pytest.exit('enough', 0)", "-n0"), ("os._exit(0)", "-n0"), slow("os._exit(0)", "-n1")],
)
def test_stopping_early_is_no_success(ending, workers):
    write(
        {"test_it.py": f"import os, pytest, torch\ndef test_it(): torch.ones(2).cuda(); {ending}"}
    )
    _, done = outcomes("--devlint-gpu", workers)
    said = done.stdout + done.stderr
    assert "stopped early" in said and "1 operation ran" in said and SUCCESS not in said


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
    done = devlint_run("-m", "pytest", "--devlint-gpu")
    assert (done.returncode, "not both" in done.stderr) == (4, True)
