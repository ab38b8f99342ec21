"""`devlint run`, through the installed command."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from forked import devlint_run, python
from sampling import mostly_slow, slow
from support import BUG, DEVLINT, cli, findings, interruptible, write

HEAD = "import os, sys, torch\ng = torch.ones(2, device='cuda')\n"
FAILING = HEAD + "g + torch.ones(2)\n"
SUCCESS = "found no device failure"
IDLE = "Nothing ran on the pretend GPU, so nothing was checked."


def run(source, *options):
    """The status, the findings and the run."""
    write({"m.py": source})
    done = devlint_run("--output-format", "json", "-o", "report.json", *options, "m.py")
    return done.returncode, json.loads(Path("report.json").read_text()), done


def place(step):
    return f"{os.path.relpath(step['filename'])}:{step['location']['row']}"


def test_reports_each_line_once_and_goes_on():
    source = """\
        import torch
        g = torch.ones(2, device="cuda")
        größe = torch.zeros(2)
        for _ in range(3):
            größe, both = größe, g * größe
        g.numpy()
        print("end")
    """
    status, found, done = run(source)
    assert (status, done.stdout, [*map(place, found)]) == (1, "end\n", ["m.py:5", "m.py:6"])
    first = found[0]
    assert (first["code"], first["name"], first["fix"]) == ("DEV200", "fails-at-run-time", None)
    assert [(place(each), each["message"]) for each in first["related"]] == [
        ("m.py:3", "created on the CPU")
    ]
    if sys.version_info >= (3, 11):
        assert (first["location"]["column"], first["end_location"]["column"]) == (26, 35)


@pytest.mark.parametrize("home", ["env/site-packages", "../elsewhere"])
def test_bug_in_an_installed_package(monkeypatch, home):
    library = "import torch\ndef mask(x):\n    ones = torch.ones(2)\n    return x * ones\n"
    write({f"{home}/masks.py": library})
    monkeypatch.setenv("PYTHONPATH", os.path.abspath(home), prepend=os.pathsep)
    (found,) = run(HEAD + "import masks\nmasks.mask(g)\n")[1]
    assert place(found) == "m.py:4"
    assert [(place(each), each["message"]) for each in found["related"]] == [
        (f"{home}/masks.py:4", "raises here on a GPU"),
        (f"{home}/masks.py:3", "created on the CPU"),
    ]


def test_names_a_static_fix_and_the_caller():
    (found,) = run(BUG + "Model()(torch.ones(4).cuda())\n")[1]
    assert found["message"].endswith("DEV001 has a safe fix for this line")
    assert [place(each) for each in (found, *found["related"])] == ["m.py:7", "m.py:7", "m.py:8"]
    assert "DEV011 has a safe fix" in run(HEAD + "print(g.numpy())")[1][0]["message"]


def test_names_no_fix_for_something_else_on_the_line():
    source = """\
        import torch
        device = "cuda" if torch.cuda.is_available() else "cpu"
        torch.add(torch.ones(2).cuda(), getattr(torch, input())(2))
    """
    write({"m.py": source})
    assert [each["code"] for each in findings("m.py") if each["fix"]] == ["DEV002"]
    done = devlint_run("m.py", input="ones")
    assert (done.returncode, "fix for this line" in done.stderr) == (1, False)


def test_an_error_of_torchs_own_about_devices_is_a_finding():
    write({"m.py": HEAD + "torch.nn.DataParallel(torch.nn.Linear(2, 2))(g)"})
    done = python(DEVLINT, "run", "--gpus=2", "m.py")
    assert (done.returncode, "DEV200] torch raises" in done.stderr) == (1, True)


def test_comments_and_settings_hide_findings():
    write({"devlint.toml": "[per-file-ignores]\n'old.py' = ['DEV200']", "old.py": FAILING})
    write({"skipped.py": "# devlint: ignore-file\n" + FAILING})
    lines = ["import old, skipped", "g.numpy()  # noqa: DEV200", "(g\n+ torch.ones(2))  # noqa"]
    lines += ["g.numpy()  # devlint: ignore[fails-at-run-time]", "g.numpy()  # noqa: DEV011"]
    assert [*map(place, run(HEAD + "\n".join(lines))[1])] == ["m.py:8"]
    assert "DEV200" not in cli("check", "--select", "DEV1,DEV2", "m.py").stdout


@pytest.mark.parametrize(
    "output_format", ["full", "sarif", *map(slow, ["concise", "github", "gitlab"])]
)
def test_formats(output_format):
    write({"m.py": FAILING})
    done = devlint_run("--output-format", output_format, "m.py")
    shown = done.stderr if output_format in ("full", "concise") else done.stdout
    assert (done.returncode, "DEV200" in shown) == (1, True)
    ending = "2 operations ran on the pretend GPU.\n"
    if shown is done.stderr:
        assert (done.stdout, shown.endswith(ending)) == ("", True)
    else:
        told, last = done.stderr.splitlines(keepends=True)
        assert (told.startswith("m.py:3:1: error[DEV200]"), last) == (True, ending)


def test_a_run_that_never_uses_the_gpu_fails():
    source = """\
        import torch
        device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        torch.manual_seed(0), torch.cuda.manual_seed_all(0), torch.Generator(device)
        torch.cuda.set_device(0), torch.cuda.synchronize(), torch.cuda.get_device_name()
        torch.nn.Linear(2, 2).cpu()(torch.ones(2).pin_memory()).sum().backward()
    """
    write({"m.py": source})
    done = devlint_run("--output-format", "json", "m.py")
    assert (done.returncode, json.loads(done.stdout)) == (2, [])
    assert done.stderr.startswith(IDLE) and SUCCESS not in done.stderr
    assert "--device cuda" in done.stderr


def test_counts_the_operations_of_threads_and_of_children_that_are_killed():
    source = """\
        import multiprocessing, os, threading, torch

        def work(then=lambda: None):
            g = torch.ones(2).cuda()
            torch._foreach_neg([g * 2])[0].cpu(), g.shape, g.device
            then()

        die = lambda: os.kill(os.getpid(), 9)
        child = multiprocessing.get_context("fork").Process(target=work, args=[die])
        for each in child, threading.Thread(target=work):
            each.start(), each.join()
        exit(0)
    """
    status, _, done = run(source)
    assert (status, done.stderr.splitlines()[0]) == (0, "8 operations ran on the pretend GPU.")
    assert SUCCESS in done.stderr


@pytest.mark.parametrize(("start", "status"), [(HEAD, 0), ("import os\n", 2)])
def test_leaving_with_os_exit_is_no_success(start, status):
    ended, _, done = run(start + "os._exit(0)")
    assert (ended, SUCCESS in done.stderr) == (status, False)
    assert "stopped early: the program called `os._exit(0)`" in done.stderr


ECHO = """\
import atexit, gc, sys, __main__
atexit.register(print, "at exit")
print(sys.argv, __name__, __file__, sys.path[0], sys.stdin.read(), gc.isenabled())
print(vars(__main__) is globals(), __package__, __spec__ and __spec__.name)
left_open = open("written.txt", "w")
left_open.write("flushed")
cycle = [left_open]
cycle.append(cycle)
print("remark", file=sys.stderr)
sys.exit(3)
"""


@pytest.mark.parametrize(
    "target", mostly_slow([["tools/echo.py"], ["-m", "tools.echo"], ["tools"]], 1)
)
def test_runs_as_python_does(target):
    write({"tools/echo.py": ECHO, "tools/__main__.py": ECHO})
    arguments = [*target, "--help", "-m", "--", "--gpus", "é"]
    expected = cli(*arguments, command=[sys.executable], input="typed")
    written = Path("written.txt").read_text()
    os.remove("written.txt")
    done = cli("run", "-o", "report.txt", *arguments, command=[DEVLINT], input="typed")
    closing = Path("report.txt").read_text()
    assert (done.returncode, done.stdout) == (3, expected.stdout)
    assert done.stderr == expected.stderr + closing
    assert closing.startswith("The run stopped early: the program exited with status 3.")
    assert Path("written.txt").read_text() == written


@pytest.mark.parametrize(
    "source", [slow("import torch\ntorch.ones(2) @ torch.ones(3)"), "def (", slow("exit('no')")]
)
def test_fails_as_python_does(source):
    write({"m.py": source})
    commands = ([sys.executable, "m.py"], [DEVLINT, "run", "-o", "report.txt", "m.py"])
    expected, done = (subprocess.run(each, capture_output=True, text=True) for each in commands)
    closing = Path("report.txt").read_text()
    assert (done.returncode, done.stderr) == (1, expected.stderr + closing)
    assert ("The program failed" in closing) == ("Error" in expected.stderr)
    assert "stopped early" in closing and IDLE in closing


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("sys.exit(0)", 1),
        ("raise KeyError", 1),
        ("os._exit(0)", 1),
        ("os.chdir('/'); sys.stdout.close(); sys.stderr = None", 1),
        ("sys.exit(os.fork() and os.wait()[1])", 1),
        ("os.kill(os.getpid(), 9)", -9),
    ],
)
def test_reports_however_the_program_ends(ending, status):
    write({"m.py": FAILING + ending})
    done = python(DEVLINT, "run", "--output-format", "json", "m.py")
    assert (done.returncode, [*map(place, json.loads(done.stdout))]) == (status, ["m.py:3"])


@pytest.mark.parametrize(
    ("start", "sent", "status"),
    [
        (FAILING, signal.SIGINT, 1),
        slow(HEAD, signal.SIGINT, -signal.SIGINT),
        slow(HEAD + "import signal; signal.signal(2, lambda *_: sys.exit(7))\n", signal.SIGINT, 7),
        slow(FAILING, signal.SIGTERM, -signal.SIGTERM),
        slow(HEAD, signal.SIGKILL, -signal.SIGKILL),
    ],
    ids=["with a finding", "without", "handled", "terminated", "killed"],
)
def test_signals(start, sent, status):
    write({"m.py": start + "print(flush=True); import time; time.sleep(100)"})
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "preexec_fn": interruptible}
    with subprocess.Popen([DEVLINT, "run", "m.py"], start_new_session=True, **options) as process:
        process.stdout.readline()
        os.killpg(process.pid, sent)
        errors = process.stderr.read()
    assert (process.returncode, b"DEV200" in errors) == (status, start == FAILING)
    assert errors.count(b"KeyboardInterrupt") == (sent == signal.SIGINT and status != 7)
    assert (b"stopped early" in errors, SUCCESS.encode() in errors) == (True, False)
    assert errors.endswith(b" ran on the pretend GPU.\n")


def test_threads_workers_and_exit_handlers():
    source = """\
        import atexit, threading, torch

        def fail():
            torch.ones(2).cuda().numpy()

        def collate(rows):
            return torch.ones(2).cuda() + torch.ones(2)

        def late():
            threading.main_thread().join()
            torch.ones(2).cuda() @ torch.ones(2)

        if __name__ == "__main__":
            atexit.register(fail)
            options = {"num_workers": 1, "multiprocessing_context": "spawn", "collate_fn": collate}
            (batch,) = torch.utils.data.DataLoader([0], **options)
            print(batch.device)
            threading.Thread(target=late).start()
    """
    _, found, done = run(source)
    assert ([*map(place, found)], done.stdout) == (["m.py:4", "m.py:7", "m.py:11"], "cuda:0\n")


def test_a_later_run_knows_what_was_saved_from_the_gpu():
    assert run(HEAD + "torch.save([g * 3, torch.ones(2) * 4], 'both.pt')")[0] == 0
    found = run(HEAD + "there, here = torch.load('both.pt')\ng + there\ng + here\n")[1]
    assert [place(step) for each in found for step in (each, *each["related"])] == [
        "m.py:5",
        "m.py:3",
    ]
    assert cli("clean").returncode == 0
    assert not os.path.exists(".devlint_cache")


@pytest.mark.parametrize("line", ["torch.cuda.CUDAGraph()", "torch.cuda.cudart()"])
def test_unsupported_is_no_finding(line):
    status, found, done = run(HEAD + line)
    assert (status, found) == (2, [])
    assert "unsupported" in done.stderr and "m.py:3" in done.stderr
    assert "stopped early" in done.stderr and SUCCESS not in done.stderr


def test_cuda_on_a_mac_is_a_finding():
    write({"m.py": "import torch\ntorch.cuda.CUDAGraph()"})
    done = python(DEVLINT, "run", "--device=mps", "--output-format=concise", "m.py")
    assert (done.returncode, "m.py:2:1: error[DEV200]" in done.stderr) == (1, True)
    assert "unsupported" not in done.stderr


def test_a_destructor_may_leave_after_the_report():
    source = "class Last:\n    def __del__(self, leave=os._exit): leave(0)\nlast = Last()"
    status, found, done = run(FAILING + source)
    assert (status, len(found), done.stderr.count("operations ran")) == (1, 1, 1)


def test_a_destructor_still_has_the_gpu():
    source = "class Last:\n    def __del__(self): print(g.cuda().device)\nlast = Last()"
    assert run(HEAD + source)[2].stdout == "cuda:0\n"


def test_options_reach_the_machine():
    source = "import torch\nprint(torch.accelerator.device_count(), torch.ones(1).to(0).device)"
    assert run(source, "--gpus", "3")[2].stdout == "3 cuda:0\n"
    assert run(source, "--device", "mps")[2].stdout == "1 mps:0\n"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.py"], "no such script: absent.py"),
        (["-m", "absent.inner"], "no such module: absent.inner"),
        (["n.ipynb"], "Invalid notebook"),
        (["--max-steps", "0", "m.py"], "--max-steps"),
        (["--timeout", "0", "m.py"], "--timeout"),
        (["--device", "mps", "--gpus", "2", "m.py"], "one GPU"),
        (["-o", "m.py/report", "m.py"], "cannot write"),
        (["bad/m.py"], "unknown setting"),
        ([], "SCRIPT"),
    ],
)
def test_bad_usage_runs_nothing(arguments, cause):
    write(dict.fromkeys(["m.py", "n.ipynb", "bad/m.py"], "print('ran')"))
    write({"bad/devlint.toml": "colour = true"})
    done = devlint_run(*arguments)
    assert (done.returncode, done.stdout, cause in done.stderr) == (2, "", True)


@pytest.mark.parametrize(
    ("before", "status", "said"),
    [
        ("sys.modules['torch'] = None", 2, "needs torch"),
        ("import torch; torch.__version__ = '9.0.0'", 0, "untested with torch 9.0.0"),
        slow("import torch; del torch.autograd._engine_run_backward", 2, "doesn't work with torch"),
    ],
)
def test_other_torch(before, status, said):
    write({"m.py": HEAD})
    code = f"import sys; {before}; import devlint.cli; devlint.cli.main()"
    done = cli("run", "m.py", command=[sys.executable, "-c", code])
    assert (done.returncode, said in done.stderr) == (status, True)
