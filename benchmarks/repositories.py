"""Unpack the Python files of public repositories, without running anything in them."""

from __future__ import annotations

import os
import subprocess
import tempfile
from pathlib import Path

from wheels import STORE, unpacked

CLONES = Path(os.environ.get("DEVLINT_REPOS", STORE / "clones"))
PACKAGING = ("pyproject.toml", "setup.cfg")  # They show whether it is a library.


def checked_out(repository: str, commit: str) -> Path:
    """The folder holding this commit's Python files, marked as a project of its own."""
    name = repository.replace("/", "+")
    folder, clone = STORE / f"{name}-{commit[:12]}", CLONES / name / "repo"
    if folder.exists():
        return folder
    if not clone.exists():
        address = f"https://github.com/{repository}"
        subprocess.run(["git", "clone", "--quiet", "--bare", address, clone], check=True)
    listing = _git(clone, "ls-tree", "-r", "-z", "--name-only", commit).decode().split("\0")
    STORE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=STORE) as scratch:
        tree = Path(scratch, "source")
        for path in (each for each in listing if each.endswith(".py") or each in PACKAGING):
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            (tree / path).write_bytes(_git(clone, "show", f"{commit}:{path}"))
        (tree / "pyproject.toml").touch()
        tree.rename(folder)
    return folder


def unpacked_source(source: str) -> Path:
    """The folder of a release (`name==version`) or of a repository (`owner/name@commit`)."""
    return unpacked(*source.split("==")) if "==" in source else checked_out(*source.split("@"))


def _git(clone: Path, *arguments: str) -> bytes:
    return subprocess.run(
        ["git", "-C", clone, *arguments], stdout=subprocess.PIPE, check=True
    ).stdout
