"""The plugin, through the real flake8."""

import os
import sys
from importlib.metadata import requires

import cases
import pytest
from sampling import slow
from support import BUG, cli, findings, write

GUARDED = "import torch\nx = torch.ones(1)\nif torch.cuda.is_available():\n    x = x.cuda()\n"


def run(*arguments, **options):
    return cli(*arguments, command=(sys.executable, "-m", "flake8"), **options)


def places(*arguments, **options):
    return run("--format", "%(path)s:%(row)d %(code)s", *arguments, **options).stdout.splitlines()


def test_runs_beside_the_other_checks(project):
    write({"m.py": "import os\n" + BUG})
    done = run("m.py")
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        "m.py:1:1: F401 'os' imported but unused",
        "m.py:8:20: DEV001 `torch.ones` creates a CPU tensor that meets `x`",
    ]
    assert "devlint" in run("--version").stdout
    assert [r for r in requires("devlint") if "flake8" in r and "extra ==" not in r] == []


@pytest.mark.parametrize("jobs", [slow(1), 2])
def test_same_findings_as_the_command(project, jobs):
    write({f"c{n}/m.py": case.source.encode() for n, case in enumerate(cases.FILES[::4])})
    helper = "import torch\r\ndef four(x):\r\n    return x + torch.ones(4)\r\n"
    caller = "\ufefffrom helpers import four\n" + BUG.replace("x + torch.ones(4)", "'é', four(x)")
    write({"helpers.py": helper.encode(), "caller.py": caller.encode()})
    expected = [
        "./{}:{row}:{column}: ".format(os.path.relpath(each["filename"]), **each["location"])
        + "{code} {message}".format(**each)
        for each in findings()
    ]
    assert any("caller.py" in line for line in expected)
    assert sorted(run("--select", "DEV", "--jobs", jobs).stdout.splitlines()) == sorted(expected)


def test_settings_baseline_and_comments_hold(project):
    write({"old.py": BUG})
    cli("check", "--write-baseline", "base.json")
    write({"new.py": BUG, "gen/m.py": BUG, "ignored.py": BUG})
    write(
        {"own.py": BUG[:-1] + "  # devlint: ignore\n", "noqa.py": BUG[:-1] + "  # noqa: DEV001\n"}
    )
    settings = 'baseline = "base.json"\nexclude = ["gen"]\nper-file-ignores = {"ig*" = ["ALL"]}'
    write({"devlint.toml": settings})
    assert places() == ["./new.py:7 DEV001"]
    assert places("--extend-ignore", "DEV001") == []


def test_opt_in_rule(project):
    write({"m.py": GUARDED})
    assert places() == places("--select", "DEV") == []
    assert places("--extend-select", "DEV101") == ["./m.py:4 DEV101"]
    write({"devlint.toml": 'extend-select = ["DEV101"]'})
    assert places() == ["./m.py:4 DEV101"]


def test_standard_input_as_an_editor_sends_it(project):
    write({"m.py": ""})
    assert places("--stdin-display-name", "m.py", "-", input=BUG) == ["m.py:7 DEV001"]
    assert places("-", input=BUG) == ["stdin:7 DEV001"]


def test_bad_settings_are_named(project):
    write({"a.py": BUG, "b.py": BUG, "devlint.toml": "selekt = []"})
    done = run("--select", "DEV001", "--jobs", 2)
    assert done.returncode != 0
    assert "unknown setting `selekt`" in done.stdout
