"""Whatever goes wrong during `fix --apply`, the file is either fixed or as it was."""

import errno
import os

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
