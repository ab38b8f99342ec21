"""Workers and the cache change the time that a run takes, and nothing else."""

import os
import subprocess
import sys

import cases
import pytest
from sampling import sample_and_rest
from support import BUG, DEVLINT, cli, findings, git, reported, write

HELPER = "import torch\ndef ramp(x):\n    return torch.arange(4)\n"
IMPORTER = "from util import ramp\n" + BUG.replace("torch.ones(4)", "ramp(x)")


def patched(code):
    """The command, after some code that sets up a fault."""
    return (sys.executable, "-c", f"{code}\nfrom devlint.cli import main\nmain()")


@pytest.mark.parametrize("chosen", sample_and_rest(cases.ALL, 160))
def test_same_findings_with_workers_and_from_the_cache(project, chosen):
    write({f"case{number}.py": case.source for number, case in enumerate(chosen)})
    write({"util.py": HELPER, "m.py": IMPORTER})
    alone = findings("--jobs", 1, "--no-cache")
    assert len(alone) > 70
    assert not os.path.exists(".devlint_cache")
    assert findings("--jobs", 3) == alone
    assert findings() == alone


def test_cache_follows_files_imports_and_settings(project):
    write({"m.py": IMPORTER})
    assert reported() == []
    write({"util.py": HELPER})
    assert reported() == ["m.py:8 DEV001"]
    assert reported("--ignore", "DEV001") == []
    assert reported() == ["m.py:8 DEV001"]
    times = os.stat("util.py")
    write({"util.py": HELPER.replace("torch.arange(4)", "x.new_ones([4])")})
    os.utime("util.py", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert reported() == []
    write({"m.py": BUG})
    assert reported() == ["m.py:7 DEV001"]


def test_cached_run_needs_no_analysis_until_the_version_changes(project):
    write({"util.py": HELPER, "m.py": IMPORTER})
    cold = cli("check").stdout
    loaded = "[name in sys.modules for name in ('libcst', 'devlint.flow')]"
    spy = f"import atexit, sys; atexit.register(lambda: print(*{loaded}))"
    assert cli("check", command=patched(spy)).stdout == cold + "False False\n"
    newer = spy + "; import devlint; devlint.__version__ += '.1'"
    assert cli("check", command=patched(newer)).stdout == cold + "True True\n"


DAMAGE = {
    "emptied": lambda data: b"",
    "cut short": lambda data: data[:99],
    "altered": lambda data: data.replace(b"DEV001", b"DEV002").replace(b"arange", b"orange"),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("kind", ["json", "ir"])
def test_damaged_cache(project, kind, damage):
    write({"util.py": HELPER, "m.py": IMPORTER})
    cold = findings()
    before = {path: path.read_bytes() for path in project.glob(f".devlint_cache/*/*.{kind}")}
    for path, data in before.items():
        path.write_bytes(DAMAGE[damage](data))
    assert any(path.read_bytes() != data for path, data in before.items())
    if kind == "ir":  # It is read only for a file that has to be analysed again.
        write({"m.py": IMPORTER + "# changed\n"})
    assert findings() == cold != []


def test_cache_folder_that_cannot_be_written(project, monkeypatch):
    write({"m.py": BUG})
    monkeypatch.setenv("DEVLINT_CACHE_DIR", "m.py/cache")
    assert reported() == ["m.py:7 DEV001"]


def test_concurrent_runs(project):
    write({f"m{number}.py": BUG for number in range(5)})
    runs = [subprocess.Popen([DEVLINT, "check"], stdout=subprocess.PIPE) for _ in range(4)]
    outputs = {each.communicate()[0].decode() for each in runs}
    assert outputs == {cli("check").stdout} == {cli("check", "--no-cache").stdout}


def test_cache_is_invisible_to_git_and_clean_takes_only_its_own(project, monkeypatch):
    git("init")
    write({"m.py": IMPORTER, "util.py": HELPER, "mine/notes.txt": "keep"})
    cli("check")
    assert list(project.glob(".devlint_cache/*/*.ir"))
    cli("clean")
    assert not os.path.exists(".devlint_cache")
    cli("check")
    monkeypatch.setenv("DEVLINT_CACHE_DIR", "mine")
    cli("check")
    assert git("status", "--short", "-uall").stdout == "?? m.py\n?? mine/notes.txt\n?? util.py\n"
    cli("clean")
    assert os.listdir("mine") == ["notes.txt"]


@pytest.mark.skipif(sys.platform != "linux", reason="the fault reaches workers only by forking")
def test_dead_worker_costs_one_file(project):
    write({f"m{number:02}.py": BUG for number in range(30)})
    fault = """
import os
from devlint.engine import tasks
perform = tasks.perform
tasks.perform = lambda c, t: os.kill(os.getpid(), 9) if "m07" in t.path else perform(c, t)
"""
    found = findings("--jobs", 2, "--ignore", "DEV000", command=patched(fault))
    assert [each["code"] for each in found] == ["DEV001"] * 7 + ["DEV000"] + ["DEV001"] * 22
    assert "died" in found[7]["message"]
    assert {each["code"] for each in findings()} == {"DEV001"}


def test_bug_in_a_rule_costs_one_file(project):
    write({"a.py": BUG, "b.py": "import torch\nx = torch.ones(1).cuda()"})
    fault = """
from devlint import rules
rules.load("DEV001").on_visit = lambda *given: 1 / 0
"""
    first, second = findings(command=patched(fault))
    assert "fault in devlint: ZeroDivisionError" in first["message"]
    assert second["code"] == "DEV002"


@pytest.mark.parametrize(("files", "cores", "pool"), [(3, 4, False), (40, 1, False), (40, 2, True)])
def test_pool_only_for_many_files_and_several_allowed_cores(project, files, cores, pool):
    write({f"m{number}.py": "" for number in range(files)})
    spy = f"""
import os
from devlint.engine import workers
os.sched_getaffinity = lambda pid: range({cores})
results = workers._Pool.results
workers._Pool.results = lambda self: print("pool") or results(self)
"""
    assert ("pool" in cli("check", command=patched(spy)).stdout) == pool
