"""The commands, their output and their exit statuses."""

import os
import subprocess
import sys

import pytest
from support import BUG, DEVLINT, FIXED, cli, findings, reported, write

import devlint


def test_full_format(project):
    write({"src/m.py": BUG})
    done = cli("check", "src/")
    assert done.returncode == 1
    assert done.stdout.splitlines() == [
        "error[DEV001] `torch.ones` creates a CPU tensor that meets `x`",
        " --> src/m.py:7:20",
        "  |",
        "7 |         return x + torch.ones(4)",
        "  |                    ^^^^^^^^^^^^^ created on the CPU",
        "  |                ----------------- raises here on a GPU",
        "  = help: pass `device=x.device` (safe fix)",
        "",
        "Found 1 error.",
        "1 fails on a GPU.",
        "1 fixable with `devlint fix --apply`.",
    ]


def test_json_format(project):
    write({"m.py": BUG})

    def span(start, end):
        return {"location": {"row": 7, "column": start}, "end_location": {"row": 7, "column": end}}

    place = {"filename": str(project / "m.py"), "cell": None}
    assert findings() == [
        {
            "code": "DEV001",
            "name": "tensor-without-device",
            "severity": "error",
            "fails_on": ["cuda", "multi-gpu", "mps"],
            "message": "`torch.ones` creates a CPU tensor that meets `x`",
            **place,
            **span(20, 33),
            "related": [{**place, **span(16, 33), "message": "raises here on a GPU"}],
            "fix": {
                "applicability": "safe",
                "message": "pass `device=x.device`",
                "edits": [{"content": ", device=x.device", **span(32, 32), "cell": None}],
            },
        }
    ]


def test_concise_format_and_statistics(project):
    write({"a.py": BUG, "b.py": BUG})
    assert cli("check", "--output-format", "concise").stdout.startswith("a.py:7:20: error[DEV001] ")
    assert cli("check", "--statistics").stdout.startswith("2  DEV001  tensor-without-device\n")
    assert findings("--statistics")[0]["count"] == 2


def test_exit_statuses(project):
    write({"bug.py": BUG, "fine.py": FIXED})
    assert cli("check", "fine.py").returncode == 0
    assert cli("check", "--exit-zero").returncode == 0
    assert cli("fix", "fine.py").returncode == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["check", "absent"], "absent"),
        (["check", "--select", "DEV999"], "DEV999"),
        (["fix", "--ignore", "hard-coded-cude"], "hard-coded-cuda"),
        (["check", "--config", "absent.toml"], "absent.toml"),
        (["check", "--jobs", "0"], "--jobs"),
        (["check", "-", "m.py"], "standard input"),
        (["check", "--output-file", "."], "cannot write"),
        (["rule", "DEV999"], "DEV999"),
    ],
)
def test_bad_usage_names_the_cause(project, arguments, cause):
    done = cli(*arguments, input="")
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


def test_fix_shows_a_diff_that_applies(project):
    write({"m.py": BUG})
    done = cli("fix")
    assert done.returncode == 1
    assert (project / "m.py").read_text() == BUG
    subprocess.run(["git", "apply", "-p0"], input=done.stdout, text=True, check=True)
    assert (project / "m.py").read_text() == FIXED


def test_unsafe_fixes_are_opt_in(project):
    source = BUG.replace("x + torch", "x.abs(), torch")
    write({"m.py": source})
    assert cli("fix", "--apply").returncode == 1
    assert (project / "m.py").read_text() == source
    assert cli("fix", "--apply", "--unsafe-fixes").returncode == 0
    assert "device=x.device" in (project / "m.py").read_text()


def test_standard_input(project):
    assert reported("-", "--stdin-filename", "a/m.py", input=BUG) == ["a/m.py:7 DEV001"]
    assert cli("fix", "--apply", "-", input=BUG).stdout == FIXED
    assert cli("fix", "--apply", "-", input="def (").stdout == "def ("


@pytest.mark.parametrize(
    ("comment", "is_hidden"),
    [
        ("# noqa", True),
        ("# noqa: E501, DEV001", True),
        ("# devlint: ignore[DEV002, DEV001]", True),
        ("# type: ignore # devlint: ignore[tensor-without-device]", True),
        ("# devlint: ignore-file", True),
        ("# noqa: DEV002", False),
        ("# devlint: ignore[DEV002]", False),
        (', dtype="# noqa"', False),
    ],
)
def test_suppression_on_any_line_of_the_statement(comment, is_hidden):
    source = BUG.replace("ones(4)", f"ones(\n4  {comment}\n)")
    assert (devlint.check_source(source) == []) == is_hidden
    assert (devlint.fix_source(source) == source) == is_hidden


def test_unused_suppressions_are_opt_in(project):
    write({"m.py": BUG[:-1] + "  # noqa: DEV001, E501\ny = 1  # devlint: ignore[DEV002]\n"})
    assert reported() == []
    assert reported("--extend-select", "DEV100") == ["m.py:8 DEV100"]


def test_rule_and_version():
    assert cli("--version").stdout == f"devlint {devlint.__version__}\n"
    assert "DEV014  load-without-map-location" in cli("rule").stdout
    assert cli("rule", "DEV002").stdout == cli("rule", "hard-coded-cuda").stdout != ""


def on_terminal(*command):
    pty = pytest.importorskip("pty")
    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, env=environment):
        os.close(theirs)
        shown = b""
        try:
            while data := os.read(ours, 4096):
                shown += data
        except OSError:  # Linux ends a terminal's output with an error.
            pass
    os.close(ours)
    return shown.decode()


def test_colour_only_on_a_terminal(project, monkeypatch):
    write({"m.py": BUG})
    assert "\x1b[" in on_terminal(DEVLINT, "check")
    assert "\x1b" not in cli("check").stdout
    monkeypatch.setenv("NO_COLOR", "1")
    assert "\x1b" not in on_terminal(DEVLINT, "check", "m.py")


def test_progress_bar_on_a_long_terminal_run(project):
    write({"m.py": BUG})
    script = "from devlint import cli; cli.output._PROGRESS_AFTER_SECONDS = 0; cli.main()"
    command = (sys.executable, "-c", script)
    assert "Checking" in on_terminal(*command, "check", "--no-cache")
    assert cli("check", "--no-cache", command=command).stderr == ""


def test_markup_and_escapes_print_as_text(project, monkeypatch):
    write({"[red]\x1b[2J.py": BUG[:-1] + "  # [/bold] \x1b]0;title\x07\n"})
    monkeypatch.setenv("FORCE_COLOR", "1")
    for command in ("check", "fix"):
        shown = cli(command).stdout
        assert "[red]\\x1b[2J.py" in shown
        assert "# [/bold] \\x1b]0;title\\x07" in shown


def test_closed_output_pipe(project):
    write({"m.py": BUG})
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([DEVLINT, "check"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (1, b"")
