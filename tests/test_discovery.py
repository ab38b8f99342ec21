"""Which files are found."""

import os
import random
from pathlib import Path

import pytest
from sampling import mostly_slow
from support import BUG, cli, git, reported, write

from devlint.engine.discovery import discover
from devlint.settings import Resolver


@pytest.fixture(autouse=True)
def own_git_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


def shown(*arguments, **options):
    done = cli("check", "--show-files", *arguments, **options)
    assert done.returncode == 0
    return [os.path.relpath(line) for line in done.stdout.splitlines()]


def touch(*names):
    write(dict.fromkeys(names, BUG))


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


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        ("*\n!*/\n!*.py\n", ["data/keep.py", "data/sub/m.py", "m.py"]),
        ("data/**\n!data/keep.py\n", ["data/keep.py", "m.py"]),
        ("data/\n!data/keep.py\n", ["m.py"]),
        ("\ufeffm.py \r\n[\r\n", ["data/keep.py"]),
    ],
)
def test_negation_and_odd_lines(project, patterns, expected):
    touch("m.py", "data/keep.py", "data/sub/m.py")
    write({".gitignore": patterns.encode()})
    assert shown() == expected
    assert shown("data") == [name for name in expected if name != "m.py"] or "data/\n" in patterns
    assert len(shown("--no-respect-gitignore")) == 3


def test_named_folder_is_searched_with_the_other_patterns(project):
    touch("out/a/m.py", "out/a/gen_m.py")
    write({".gitignore": "out/\nout/**\ngen_*\n"})
    assert shown("out/a") == ["out/a/m.py"]


def test_flag_outranks_the_setting(project):
    touch("m.py")
    write({".gitignore": "m.py", "devlint.toml": "respect-gitignore = false"})
    assert (shown(), shown("--respect-gitignore")) == (["m.py"], [])


def test_nested_repository_has_its_own_patterns(project):
    touch("gen_m.py", "inner/gen_m.py", "inner/m.py", "hidden/m.py")
    git("init", "inner")
    git("init", "hidden")
    write({".gitignore": "gen_*\nhidden", "inner/.git/info/exclude": "m.py"})
    assert shown() == shown("inner") == ["inner/gen_m.py"]


def test_tracked_file_is_not_ignored(project):
    touch("data/loader.py", "data/scratch.py")
    write({".gitignore": "data/"})
    git("init")
    git("add", "--force", "data/loader.py")
    git("config", "core.fsmonitor", "touch ran; false")
    assert shown() == ["data/loader.py"]
    assert not (project / "ran").exists()
    assert shown(env=os.environ | {"PATH": ""}) == []  # Only git knows, but none is needed.


def test_patterns_of_the_user_and_of_a_worktree(project, tmp_path):
    git("init")
    git("commit", "--allow-empty", "-m", "Start")
    git("worktree", "add", "tree")
    touch("tree/a.py", "tree/b.py", "tree/c.py")
    write({".git/info/exclude": "a.py", tmp_path / "config/git/ignore": "b.py", "../own": "C.py"})
    assert shown("tree") == ["tree/c.py"]
    git("config", "core.excludesFile", "~/own")
    git("config", "core.ignoreCase", "true")
    assert shown("tree") == ["tree/b.py"]


def test_outside_a_repository_patterns_count_from_the_working_folder(tmp_path):
    write({tmp_path / ".gitignore": "m.py", tmp_path / "plain/.gitignore": "n.py"})
    touch(tmp_path / "plain/a/m.py", tmp_path / "plain/a/n.py")
    assert shown("a", cwd=tmp_path / "plain") == ["../plain/a/m.py"]


@pytest.mark.parametrize(
    "arguments",
    [["check"], ["check", "--show-files"], ["fix"], ["check", "--force-exclude", "venv/m.py"]],
)
def test_run_without_files_says_so(project, arguments):
    touch("m.py", "venv/m.py")
    write({".gitignore": "*.py"})
    done = cli(*arguments)
    assert (done.returncode, done.stdout) == (0, "")
    assert done.stderr.startswith("warning: no Python files found")


FOLDERS = ["a", "b", "ab", "a b", "C", "a.py", "[a]"]
FILES = ["a.py", "b.py", "ab.py", "a.ipynb", "#a.py", "!a.py", "é.py"]
PIECES = [*FOLDERS, *FILES, *["*", "**", "*.py"] * 3, "a*", "*b*", "?", "[ab].py", "[!a]*"]
PIECES += [
    "[[:upper:]]",
    "[a-c]",
    "c",
    "**.py",
    "***",
    "a.py\t",
    r"\#a.py",
    r"\!a.py",
    r"\[a]",
    "{a,b}",
    "[",
]


def random_pattern(chance):
    path = "/".join(chance.choices(PIECES, k=chance.choice([1, 1, 1, 2, 2, 3])))
    sign, anchor = chance.choice(["", "", "!"]), chance.choice(["", "", "", "/"])
    return sign + anchor + path + chance.choice(["", "", "", "/", " ", "\r"])


def listed_by_git(root):
    names = git("-C", root, "ls-files", "-zco", "--exclude-standard").stdout.split("\0")
    inner = [path for name in names if name.endswith("/") for path in listed_by_git(root / name)]
    return [str(root / name) for name in names if name.endswith((".py", ".ipynb"))] + inner


@pytest.mark.parametrize("seed", mostly_slow(range(int(os.environ.get("SEEDS", 12))), 4))
def test_same_files_as_git(project, seed):
    chance = random.Random(seed)
    folders = [Path(*chance.choices(FOLDERS, k=chance.randint(1, 3))) for _ in range(10)]
    for folder in folders:
        folder.mkdir(parents=True, exist_ok=True)
    places = sorted({Path(), *folders, *(each.parent for each in folders)})
    files = [place / name for place in places for name in chance.sample(FILES, 3)]
    touch(*(files := [each for each in files if not each.is_dir()]))
    nested = chance.choice(folders)
    git("init")
    git("init", nested)
    git("config", "core.ignoreCase", chance.choice(["true", "false", "false"]))
    outer = [each for each in files if nested not in each.parents]
    git("--literal-pathspecs", "add", *chance.sample(outer, 2))
    sources = [".git/info/exclude", "../config/git/ignore", ".gitignore", nested / ".gitignore"]
    sources += [place / ".gitignore" for place in chance.sample(places, 3)]
    for _ in range(20):
        lines = {s: [random_pattern(chance) for _ in range(chance.randint(0, 4))] for s in sources}
        write({source: "\n".join([*each, ""]).encode() for source, each in lines.items()})
        assert discover(["."], Resolver()) == sorted(listed_by_git(project)), lines
