"""The flags that `check` shares with ruff, and `--fail-on`."""

import json
import os
import subprocess

import pytest
from support import BUG, FIXED, cli, reported, write

UNSAFE = BUG.replace("x + torch", "x.abs(), torch")
WARNING = "import torch\ndef restore(model, path):\n    model.load_state_dict(torch.load(path))\n"


def contents(project):
    return {path.name: path.read_text() for path in project.glob("*.py")}


@pytest.mark.parametrize("extra", [[], ["--unsafe-fixes"], ["--output-format", "json"]])
def test_fix_is_the_fix_command(project, extra):
    def after(*command):
        write({"a.py": BUG, "b.py": UNSAFE})
        done = cli(*command, *extra)
        return done.returncode, done.stdout, contents(project)

    status, _, files = outcome = after("check", "--fix")
    assert outcome == after("fix", "--apply")
    is_unsafe = "--unsafe-fixes" in extra
    assert (status, files["a.py"], files["b.py"] != UNSAFE) == (not is_unsafe, FIXED, is_unsafe)


def test_fix_with_the_other_flags_of_check(project):
    write({"a.py": BUG, "b.py": UNSAFE})
    assert cli("check", "--fix", "--no-fix", "--unsafe-fixes").returncode == 1
    assert contents(project) == {"a.py": BUG, "b.py": UNSAFE}
    done = cli("check", "--fix", "-e", "--statistics", "--output-format", "json", "-o", "r.json")
    assert (done.returncode, done.stdout) == (0, "")
    assert json.loads((project / "r.json").read_text())[0]["count"] == 1


def test_fix_as_a_filter(project):
    write({"m.py": "# on disk\n"})
    done = cli("check", "--fix", "--stdin-filename", "m.py", input=BUG)
    assert (done.returncode, done.stdout) == (0, FIXED)
    done = cli("check", "--fix", "-", input=UNSAFE)
    assert (done.returncode, done.stdout, "DEV001" in done.stderr) == (1, UNSAFE, True)
    assert contents(project) == {"m.py": "# on disk\n"}


def test_diff_writes_nothing_and_fails_only_for_a_diff(project):
    files = {"a.py": BUG, "b.py": UNSAFE, "c.py": "def ("}
    write(files)
    done = cli("check", "--diff", "--fix")
    assert (done.returncode, done.stdout) == (1, cli("fix").stdout)
    assert "Would fix 1 finding in 1 file" in done.stderr
    assert cli("check", "--diff", "--exit-zero").returncode == 0
    assert cli("check", "--diff", "--unsafe-fixes", "b.py").returncode == 1
    nothing = cli("check", "--diff", "b.py", "c.py")
    assert (nothing.returncode, nothing.stdout, "DEV000" in nothing.stderr) == (0, "", True)
    assert contents(project) == files
    subprocess.run(["git", "apply", "-p0"], input=done.stdout, text=True, check=True)
    assert contents(project)["a.py"] == FIXED


@pytest.mark.parametrize(
    ("arguments", "last_line"),
    [
        (["a.py", "b.py"], "1 fixable with `devlint fix --apply`, 1 more with `--unsafe-fixes`."),
        (
            ["a.py", "b.py", "--unsafe-fixes"],
            "2 fixable with `devlint fix --apply --unsafe-fixes`.",
        ),
        (["b.py"], "1 fixable with `devlint fix --apply --unsafe-fixes`."),
        (["c.py"], "Found 1 error."),
    ],
)
def test_summary_names_the_command_that_fixes(project, arguments, last_line):
    write({"a.py": BUG, "b.py": UNSAFE, "c.py": "def ("})
    assert cli("check", *arguments).stdout.splitlines()[-1] == last_line


def test_quiet_prints_findings_alone(project):
    write({"m.py": BUG, "fine.py": FIXED, "empty/a.txt": ""})
    done = cli("check", "--quiet", "--output-format", "concise")
    assert (done.returncode, len(done.stdout.splitlines()), done.stderr) == (1, 1, "")
    assert cli("check", "-q", "--diff").stderr == ""
    for arguments in (["fine.py"], ["empty"], ["--write-baseline", "b.json"], ["--fix"]):
        done = cli("check", "-q", *arguments)
        assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert cli("check", "-q", "--output-format", "json").stdout == "[]\n"


def test_show_files_checks_and_changes_nothing(project):
    write({"b.py": BUG, "a/\x1b.ipynb": "", "venv/m.py": "", "a.txt": ""})
    done = cli("check", "--show-files", "--fix")
    assert (done.returncode, done.stdout) == (0, f"{project}/a/\\x1b.ipynb\n{project}/b.py\n")
    assert contents(project) == {"b.py": BUG}


def test_cache_dir_outranks_the_variable(project, monkeypatch):
    write({"m.py": BUG})
    monkeypatch.setenv("DEVLINT_CACHE_DIR", "other")
    assert reported("--cache-dir", "kept", "--no-cache") == ["m.py:7 DEV001"]
    assert sorted(os.listdir()) == [".git", "m.py"]
    assert reported("--cache-dir", "kept") == ["m.py:7 DEV001"]
    assert sorted(os.listdir()) == [".git", "kept", "m.py"]
    cli("clean", "--cache-dir", "kept")
    assert sorted(os.listdir()) == [".git", "m.py"]


@pytest.mark.parametrize(
    ("settings", "arguments", "status"),
    [
        ("", ["warning.py"], 1),
        ("", ["warning.py", "--fail-on", "error"], 0),
        ('fail-on = "error"', ["warning.py"], 0),
        ('fail-on = "error"', ["warning.py", "--fail-on", "warning"], 1),
        ('fail-on = "error"', ["warning.py", "error.py"], 1),
        ('fail-on = "error"', ["broken.py"], 1),
        ('fail-on = "error"', ["strict"], 1),
    ],
)
def test_fail_on(project, settings, arguments, status):
    write({"warning.py": WARNING, "error.py": BUG, "broken.py": "(", "devlint.toml": settings})
    write({"strict/warning.py": WARNING, "strict/devlint.toml": ""})
    done = cli("check", *arguments)
    assert (done.returncode, "[DEV0" in done.stdout) == (status, True)


@pytest.mark.parametrize("command", [["check", "--fix"], ["fix", "--apply"]])
def test_fail_on_counts_what_is_left(project, command):
    write({"m.py": UNSAFE, "n.py": BUG})
    assert cli(*command, "--fail-on", "error").returncode == 0
    assert cli(*command).returncode == 1


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--fixx"], "--fixx"),
        (["--fail-on", "info"], "'error', 'warning'"),
        (["--add-noqa", "--fix"], "--add-noqa and --fix"),
        (["--add-noqa", "--diff"], "--add-noqa and --diff"),
        (["--add-noqa", "--watch"], "--add-noqa and --watch"),
        (["--add-noqa=a\nb"], "one line"),
        (["--add-noqa=C:\\"], "backslash"),
        (["--statistics", "--diff"], "--statistics and --diff"),
        (["--fix", "--write-baseline", "b.json"], "--write-baseline and --fix"),
        (["--watch", "-"], "standard input"),
        (["--watch", "absent"], "absent"),
        (["--exclude", "[z-a]"], "invalid pattern"),
    ],
)
def test_bad_usage_changes_nothing(project, arguments, cause):
    write({"m.py": BUG})
    done = cli("check", *arguments, input="")
    assert (done.returncode, done.stdout, contents(project)) == (2, "", {"m.py": BUG})
    assert cause in done.stderr
