"""The processes that a program starts under `devlint run`."""

import json
import os
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

import psutil
import pytest
from forked import devlint_run, python
from sampling import mostly_slow, slow
from support import DEVLINT, cli, write

FAILING = "import torch\ntorch.ones(2).cuda() + torch.ones(2)\n"
HEAD = "import os, subprocess, sys\nchild = [sys.executable, 'child.py']\n"
WAYS = [
    "subprocess.run(child, env={})",
    "os.environ['PYTHONPATH'] = 'lib'; os.system(' '.join(child))",
    "os.environ.clear(); os.system(' '.join(child))",
    "subprocess.run([sys.executable, '-uI', 'child.py'])",
    "os.waitpid(os.posix_spawn(child[0], child, {}), 0)",
    "subprocess.run([child[0], '-c', f'import subprocess; subprocess.run({child}, env={{}})'])",
    "subprocess.Popen(child)",
    "os.execv(child[0], child)",
    "[each.wait() for each in [subprocess.Popen(child), subprocess.Popen(child)]]",
]
SHELL_LINES = [
    "PYTHONPATH=lib python child.py",
    "export PYTHONPATH=lib\nexec nohup python3 -u child.py",
    "PYTHONPATH=lib torchrun --standalone child.py",
    "PYTHONPATH=lib python $(which torchrun) --standalone child.py",
    "python -c \"import os; os.system('PYTHONPATH=lib python child.py')\"",
]


def places(*arguments):
    done = devlint_run("--output-format=json", *arguments)
    found = json.loads(done.stdout)
    assert done.returncode == 1, done.stderr
    return [f"{os.path.relpath(each['filename'])}:{each['location']['row']}" for each in found]


def is_running(pid):
    return psutil.pid_exists(pid) and psutil.Process(pid).status() != psutil.STATUS_ZOMBIE


@pytest.mark.parametrize("way", mostly_slow(WAYS, 1))
def test_a_child_is_simulated(way):
    write({"m.py": HEAD + way, "child.py": FAILING})
    assert places("m.py") == ["child.py:2"]


@pytest.mark.slow
def test_a_child_without_a_file_is_reported_where_it_is_started():
    write({"m.py": HEAD + f"subprocess.run([sys.executable, '-c', {FAILING!r}])"})
    assert places("m.py") == ["m.py:3"]


@pytest.mark.slow
def test_a_command_is_found_on_the_path(monkeypatch):
    write({"bin/train": f"#!/bin/sh\n'{sys.executable}' \"$1\"\n", "child.py": FAILING})
    os.chmod("bin/train", 0o755)
    os.mkdir("train")
    monkeypatch.setenv("PATH", os.path.abspath("bin"), prepend=os.pathsep)
    assert places("train", "child.py") == ["child.py:2"]


def test_a_child_inherits_what_native_code_has_set():
    write({"m.py": HEAD + "os.putenv('SET', 'yes')\nsubprocess.run(['printenv', 'SET'])"})
    assert devlint_run("m.py").stdout == "yes\n"


@pytest.mark.slow
def test_a_workers_handler_for_any_error_hides_nothing():
    work = "import joblib, torch\nwork = lambda: torch.ones(2).cuda().numpy()\n"
    write({"m.py": work + "joblib.Parallel(2)([joblib.delayed(work)()])"})
    assert places("m.py") == ["m.py:2"]


def test_a_child_that_fails_is_no_success():
    source = """\
        import multiprocessing, torch
        torch.ones(1).cuda()
        multiprocessing.get_context("fork").Process(target=lambda: 1 / 0).start()
    """
    write({"m.py": source})
    done = python(DEVLINT, "run", "m.py")
    assert "an error ended a child" in done.stderr and "no device failure" not in done.stderr


@pytest.fixture
def activated(monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)


@pytest.mark.parametrize("line", mostly_slow(SHELL_LINES, 1))
def test_a_shell_script_may_replace_the_import_path(line, activated):
    write({"train.sh": line, "child.py": "import own\n" + FAILING, "lib/own.py": ""})
    assert places("train.sh") == ["child.py:3"]


@pytest.mark.parametrize("line", ["PYTHONPATH=lib python", "python -I", "env -u PYTHONPATH python"])
def test_a_python_that_a_shell_starts_is_as_it_would_be(line, activated):
    child = "import sys\nprint(sys.executable, sys.path, sys.argv, input())\nopen('a.pt', 'w')"
    write({"train.sh": f"echo in | {line} child.py 'a b' ''", "child.py": child, "a.pt": "old"})
    done = devlint_run("train.sh")
    assert Path("a.pt.before-devlint-1").read_text() == "old"
    assert done.stdout == cli("train.sh", command=["sh"]).stdout != ""


def test_a_shell_script():
    write({"train.sh": "exit $1"})
    assert devlint_run("train.sh", "7").returncode == 7


def test_a_command_keeps_its_status():
    assert devlint_run("sh", "-c", "exit 7").returncode == 7


@pytest.mark.slow
def test_a_python_that_devlint_is_not_installed_in():
    venv.create("other")
    (site,) = Path("other").glob("lib/*/site-packages")
    for each in Path(find_spec("torch").origin).parents[1].iterdir():
        if "devlint" not in each.name:
            (site / each.name).symlink_to(each)
    before = sorted(site.iterdir())
    write({"m.py": HEAD + "subprocess.run(['other/bin/python', 'child.py'])", "child.py": FAILING})
    assert (places("m.py"), sorted(site.iterdir())) == (["child.py:2"], before)


def test_a_child_without_torch_is_as_it_would_be(monkeypatch):
    child = "import sitecustomize, sys\nprint(sitecustomize.OWN, 'torch' in sys.modules, sys.path)"
    write({"m.py": HEAD + "subprocess.run(child)", "child.py": child})
    write({"lib/sitecustomize.py": "OWN = True"})
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("lib"))
    expected = cli("m.py", command=[sys.executable]).stdout
    assert expected.startswith("True False")
    assert devlint_run("m.py").stdout == expected


def test_a_child_without_torch_keeps_checkpoints_too():
    write({"m.py": HEAD + "subprocess.run(child)", "child.py": "open('a.pt', 'w')", "a.pt": "old"})
    devlint_run("m.py")
    assert Path("a.pt.before-devlint-1").read_text() == "old"


@pytest.mark.slow
def test_a_child_sees_the_gpus_that_it_is_given():
    launch = "subprocess.run(child, env=os.environ | {'CUDA_VISIBLE_DEVICES': '1'})"
    write({"m.py": HEAD + launch, "child.py": "import torch\nprint(torch.cuda.device_count())"})
    assert devlint_run("--gpus=2", "m.py").stdout == "1\n"


@pytest.mark.slow
def test_what_is_unsupported_in_a_child():
    child = "import torch\ntorch.cuda.CUDAGraph()"
    write({"m.py": HEAD + "sys.exit(subprocess.call(child))", "child.py": child})
    done = python(DEVLINT, "run", "m.py")
    assert (done.returncode, "unsupported" in done.stderr) == (2, True)


@pytest.mark.parametrize("ending", ["raise SystemExit(3)", "os.kill(os.getpid(), 9)", slow("pass")])
def test_nothing_is_left_running(ending):
    source = f"""\
        import os, subprocess, sys, time
        stubborn = ["sh", "-c", "trap '' TERM; exec sleep 100"]
        print(subprocess.Popen(stubborn, start_new_session=True).pid, flush=True)
        if not (fork := os.fork()):
            time.sleep(100)
        print(fork, flush=True)
        time.sleep(0.2)
        {ending}
    """
    write({"m.py": source})
    done = subprocess.run([DEVLINT, "run", "m.py"], capture_output=True, text=True)
    assert [is_running(int(each)) for each in done.stdout.split()] == [False, False]
    assert ("left 2 processes running" in done.stderr) == (ending == "pass")


@pytest.mark.slow
def test_a_child_fails_the_test_that_starts_it():
    tests = HEAD + "def test_child(): subprocess.run(child)\ndef test_other(): pass"
    write({"test_it.py": tests, "child.py": FAILING})
    done = python(
        "-m", "pytest", "--devlint-gpu", "-n1", "-Werror::pytest.PytestAssertRewriteWarning"
    )
    assert "FAILED test_it.py::test_child" in done.stdout and "1 failed, 1 passed" in done.stdout
