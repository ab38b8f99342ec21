"""`--max-steps`, `--timeout`, and findings that show while the program runs."""

import subprocess
import sys
from pathlib import Path

import pytest
from forked import devlint_run
from sampling import slow
from support import DEVLINT, write

TRAINING = """\
import itertools, torch
net = torch.nn.Linear(2, 2).cuda()
optimizer = torch.optim.SGD(net.parameters(), 0.1)
with open("log.txt", "w") as log:
    for step in itertools.count():
        loss = net(torch.ones(2).cuda()).sum()
        loss.backward()
        optimizer.step()
        print(step, file=log)
"""
FAILING = "import time, torch\ntorch.ones(2).cuda().numpy()\n"


def logged():
    return Path("log.txt").read_text().split()


@pytest.mark.parametrize(("last", "status"), [("", 0), ("        loss.detach().numpy()", 1)])
def test_steps(last, status):
    write({"m.py": TRAINING + last})
    done = devlint_run("--max-steps=3", "m.py")
    assert (done.returncode, logged()) == (status, ["0", "1", "2"])
    assert "ended at its bound of 3 optimizer steps" in done.stderr


def test_an_optimizer_inside_another_counts_once():
    outer = """\
class Outer(torch.optim.Optimizer):
    def step(self, inner=optimizer):
        inner.step()
optimizer = Outer(net.parameters(), {})
with open"""
    write({"m.py": TRAINING.replace("with open", outer)})
    assert (devlint_run("--max-steps=2", "m.py").returncode, logged()) == (0, ["0", "1"])


def test_a_program_that_ends_first_is_not_bounded():
    write({"m.py": TRAINING.replace("itertools.count()", "range(2)") + "exit(5)"})
    done = devlint_run("--max-steps=2", "--timeout=100", "m.py")
    assert (done.returncode, "bound" in done.stderr) == (5, False)


@pytest.mark.slow
def test_the_steps_of_a_child_end_its_launcher():
    launcher = (
        "import subprocess, sys, time\nsubprocess.run([sys.executable, 'c.py'])\ntime.sleep(999)"
    )
    write({"m.py": launcher, "c.py": TRAINING})
    assert (devlint_run("--max-steps=1", "m.py").returncode, logged()) == (0, ["0"])


@pytest.mark.parametrize(
    "waiting",
    [
        "time.sleep(999)",
        "import subprocess; subprocess.run(['sleep', '999'])",
        "import threading; threading.Thread(target=time.sleep, args=[999], daemon=True).run()",
        slow("while True:\n try: time.sleep(999)\n except BaseException: pass"),
        slow("import threading; threading.Thread(target=time.sleep, args=[999]).start()"),
    ],
)
def test_time(waiting):
    write({"m.py": f"{FAILING}print('so far')\n{waiting}"})
    done = devlint_run("--timeout=2", "m.py")
    assert (done.returncode, done.stdout, done.stderr.count("DEV200")) == (1, "so far\n", 1)
    assert "ended at its bound of 2 seconds" in done.stderr


def test_a_child_closes_its_files_when_time_is_up():
    child = "import time\nwith open('log.txt', 'w') as log:\n log.write('kept'); time.sleep(999)"
    write({"c.py": child})
    done = devlint_run("--timeout=3", "sh", "-c", f"'{sys.executable}' c.py; " * 2)
    assert (done.returncode, logged()) == (2, ["kept"])


@pytest.mark.parametrize("output_format", ["full", slow("json")])
def test_a_finding_shows_before_the_program_goes_on(output_format):
    write({"m.py": FAILING + "input()\ntorch.ones(2).cuda().numpy()"})
    command = [DEVLINT, "run", "--timeout=100", "--output-format", output_format, "m.py"]
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen(command, text=True, **pipes) as process:
        first = process.stderr.readline()
        print(file=process.stdin, flush=True)
        rest, report = process.stderr.read(), process.stdout.read()
    assert (first.count("DEV200"), rest.count("DEV200"), "bound" in rest) == (1, 1, False)
    assert report.count('"DEV200"') == (2 if output_format == "json" else 0)
