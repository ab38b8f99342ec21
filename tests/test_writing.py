"""Whatever goes wrong during `fix --apply`, the file is either fixed or as it was."""

import errno
import os
import re

import pytest
from support import BUG, FIXED, cli, write

from devlint.engine import run
from devlint.settings import Resolver


def fix_in_process():
    fixing = run.Run(Resolver())
    return [each.message for each in fixing.fix(fixing.tasks(["."]), write=True).left]


def test_permissions_and_links_are_kept(project):
    write({"real/m.txt": BUG})
    os.chmod("real/m.txt", 0o751)
    os.symlink("real/m.txt", "m.py")
    cli("fix", "--apply")
    assert os.readlink("m.py") == "real/m.txt"
    assert (project / "real/m.txt").read_text() == FIXED
    assert os.stat("m.py").st_mode & 0o777 == 0o751


def test_read_only_file(project):
    write({"m.py": BUG})
    os.chmod("m.py", 0o444)
    done = cli("fix", "--apply")
    assert done.returncode == 1
    assert "read-only" in done.stdout
    assert (project / "m.py").read_text() == BUG


def test_full_disk(project, monkeypatch):
    def fail(handle):
        raise OSError(errno.ENOSPC, "No space left on device")

    write({"m.py": BUG})
    monkeypatch.setattr(os, "fsync", fail)
    assert "No space left" in fix_in_process()[0]
    assert (project / "m.py").read_text() == BUG
    assert sorted(os.listdir()) == [".git", "m.py"]


def test_interrupt(project, monkeypatch):
    def interrupt(handle):
        raise KeyboardInterrupt

    write({"m.py": BUG})
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        fix_in_process()
    assert (project / "m.py").read_text() == BUG
    assert sorted(os.listdir()) == [".git", "m.py"]


def test_file_edited_during_the_run(project, monkeypatch):
    write({"m.py": BUG})
    monkeypatch.setattr(os, "fsync", lambda handle: write({"m.py": BUG + "# new\n"}))
    assert "changed" in fix_in_process()[0]
    assert (project / "m.py").read_text() == BUG + "# new\n"


EDITS = [["fix", "--apply"], ["check", "--fix"], ["check", "--add-noqa"]]
PREVIEWS = [["fix"], ["check", "--diff"]]


@pytest.mark.parametrize("command", EDITS + PREVIEWS, ids=" ".join)
def test_found_link_out_of_the_checked_paths_and_hard_link_are_left_alone(project, command):
    write({"lib/real.py": BUG, "lib/twin.py": BUG, "src/own.py": BUG})
    os.symlink("../lib/real.py", "src/soft.py")
    os.link("lib/twin.py", "src/hard.py")
    done = cli(*command, "src")
    said = done.stdout + done.stderr
    assert (done.returncode, "outside the checked" in said, "hard links" in said) == (1, True, True)
    assert (project / "src/soft.py").read_text() == (project / "src/hard.py").read_text() == BUG
    assert os.path.samefile("lib/twin.py", "src/hard.py")
    if command in PREVIEWS:
        assert re.findall(r"(?m)^--- .*?(\w+\.py)", done.stdout) == ["own.py"]
    else:
        assert (project / "src/own.py").read_text() != BUG


@pytest.mark.parametrize("target", ["../m.py", ".venv/lib/m.py", "ignored/m.py", "up/m.py"])
def test_file_that_the_search_skips_is_not_edited_through_a_link(project, target):
    os.symlink("..", "up")
    write({target: BUG, ".gitignore": "ignored/"})
    os.symlink(target, "link.py")
    assert "outside the checked paths" in cli("fix", "--apply").stdout
    assert (project / target).read_text() == BUG


@pytest.mark.parametrize("named", [["link.py"], ["linked"], ["linked/m.py"], [".", "linked/m.py"]])
def test_named_link_is_followed(project, named):
    write({"../lib/m.py": BUG})
    os.symlink("../lib/m.py", "link.py")
    os.symlink("../lib", "linked")
    assert cli("fix", "--apply", *named).returncode == 0
    assert (project / "../lib/m.py").read_text() == FIXED
    assert os.path.islink("link.py")


def test_standard_input_is_fixed_whatever_its_name_is_linked_to(project):
    write({"m.py": BUG})
    os.link("m.py", "twin.py")
    assert cli("fix", "--apply", "--stdin-filename", "m.py", input=BUG).stdout == FIXED


def test_baseline_with_a_hard_link_is_refused(project):
    write({"m.py": BUG, "base.json": ""})
    os.link("base.json", "twin.json")
    done = cli("check", "--write-baseline", "base.json")
    assert (done.returncode, "hard links" in done.stderr) == (2, True)
    assert os.path.samefile("base.json", "twin.json")
