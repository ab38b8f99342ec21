"""Settings, and which files are found."""

import os

import pytest
from support import BUG, cli, reported, write

CUDA = "import torch\nx = torch.ones(1).cuda()\n"
BOTH = ["a/m.py:7 DEV001", "b/m.py:2 DEV002"]


@pytest.mark.parametrize(
    ("settings", "arguments", "expected"),
    [
        ("", [], BOTH),
        ('select = ["DEV002"]', [], BOTH[1:]),
        ('select = ["DEV002"]', ["--select", "DEV001"], BOTH[:1]),
        ('select = ["DEV002"]', ["--isolated"], BOTH),
        ('select = ["DEV002"]\nignore = ["DEV"]', [], BOTH[1:]),
        ('ignore = ["hard-coded-cuda"]', [], BOTH[:1]),
        ('exclude = ["a"]', [], BOTH[1:]),
        ('extend-exclude = ["b/*.py"]', [], BOTH[:1]),
        ('exclude = ["a"]', ["a/m.py"], BOTH[:1]),
        ('exclude = ["a"]', ["a/m.py", "--force-exclude"], []),
        ('per-file-ignores = {"a/*" = ["DEV001"]}', [], BOTH[1:]),
        ('per-file-ignores = {"!a/*" = ["ALL"]}', [], BOTH[:1]),
        ("", ["--exclude", "a/m.py"], BOTH[1:]),
    ],
)
def test_selection(project, settings, arguments, expected):
    write({"a/m.py": BUG, "b/m.py": CUDA, "pyproject.toml": "[tool.devlint]\n" + settings})
    assert reported(*arguments) == expected


def test_nearest_settings_win_unless_a_file_is_given(project):
    write({"a/m.py": BUG, "b/m.py": CUDA, "a/devlint.toml": "", "b/pyproject.toml": "[project]"})
    write({"devlint.toml": 'ignore = ["ALL"]', "other.toml": 'ignore = ["DEV001"]'})
    assert reported() == BOTH[:1]
    assert reported("--config", "other.toml") == BOTH[1:]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("selekt = []", "did you mean `select`"),
        ('select = "DEV001"', "must be a list of strings"),
        ('select = ["E501"]', "unknown rule `E501`"),
        ("unsafe-fixes = 1", "must be true or false"),
        ("select = [", "not valid TOML"),
        (b"\xff\xfe", "not UTF-8"),
    ],
)
def test_bad_settings(project, settings, cause):
    write({"m.py": BUG, "devlint.toml": settings})
    done = cli("check")
    assert done.returncode == 2
    assert cause in done.stderr
    assert "devlint.toml" in done.stderr


def test_gitignore_and_the_usual_folders(project):
    write(dict.fromkeys(["a/m.py", "a/gen_m.py", "b/gen_m.py", "out/m.py", ".venv/m.py"], BUG))
    write({".gitignore": "gen_*\n/out/\n", "b/.gitignore": "!gen_m.py\n"})
    assert reported() == ["a/m.py:7 DEV001", "b/gen_m.py:7 DEV001"]
    assert reported("a") == ["a/m.py:7 DEV001"]
    assert reported("out/m.py") == ["out/m.py:7 DEV001"]


def test_links_and_pipes(project):
    write({"a/m.py": BUG})
    os.symlink("..", "a/up")
    os.symlink("a/m.py", "same.py")
    os.symlink("loop.py", "loop.py")
    os.mkfifo("pipe.py")
    assert reported() == ["a/m.py:7 DEV001", "loop.py:1 DEV000"]
    assert reported("pipe.py") == ["pipe.py:1 DEV000"]
