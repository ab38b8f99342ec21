"""What git ignores. The patterns are matched here, so they count where git isn't installed too."""

from __future__ import annotations

import codecs
import os
from dataclasses import dataclass, replace
from functools import cached_property

from devlint import paths, patterns
from devlint.patterns import Patterns

# Under a hook these name the hook's repository, which needn't be the one that is asked about.
_LOCAL_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR")


def repository_root(folder: str) -> str | None:
    return next(filter(_is_root, paths.upwards(folder)), None)


def _is_root(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, ".git"))


class Repository:
    def __init__(self, root: str) -> None:
        self._root = root
        self.ignore_case = self._ask("config", "--type=bool", "core.ignoreCase") == "true"

    def excludes(self) -> tuple[Patterns, ...]:
        """The user's patterns for all repositories, and those for this clone."""
        home = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
        files = (
            self._ask("config", "--type=path", "core.excludesFile") or f"{home}/git/ignore",
            self._ask("rev-parse", "--git-path", "info/exclude") or ".git/info/exclude",
        )
        return tuple(_read(self._root, name, self.ignore_case) for name in files)

    @cached_property
    def tracked(self) -> set[str]:
        """The files that were added in spite of a pattern, and the folders above them."""
        listed = self._ask("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
        files = (os.path.normpath(os.path.join(self._root, name)) for name in listed.split("\0"))
        return {each for file in files for each in paths.upwards(file)}

    def _ask(self, *arguments: str) -> str:
        """Nothing, if git is missing or refuses."""
        import subprocess

        environment = {k: v for k, v in os.environ.items() if k not in _LOCAL_VARIABLES}
        environment["GIT_CEILING_DIRECTORIES"] = os.path.dirname(self._root)
        # A repository can name any program as its monitor, and checking it must run none.
        command = ["git", "-C", self._root, "-c", "core.fsmonitor=", *arguments]
        try:
            done = subprocess.run(command, capture_output=True, env=environment)
        except OSError:
            return ""
        return os.fsdecode(done.stdout).removesuffix("\n") if done.returncode == 0 else ""


@dataclass(frozen=True)
class Ignores:
    """What is ignored within one folder."""

    repository: Repository | None = None
    stack: tuple[Patterns, ...] = ()
    is_everything: bool = False  # No pattern brings back a file whose folder is ignored.

    def hides(self, path: str, is_folder: bool) -> bool:
        if not self._matches(path, is_folder):
            return False
        return not (self.repository and path in self.repository.tracked)

    def _matches(self, path: str, is_folder: bool) -> bool:
        return self.is_everything or patterns.matches(self.stack, path, is_folder)

    def within(self, folder: str) -> Ignores:
        """The same for a subfolder. A nested repository starts afresh."""
        outer = self
        if _is_root(folder):
            repository = Repository(folder)
            outer = Ignores(repository, repository.excludes())
        elif self._matches(folder, is_folder=True):
            return replace(self, is_everything=True)
        file = os.path.join(folder, ".gitignore")
        if not os.path.isfile(file) or os.path.islink(file):  # git follows no link here.
            return outer
        own = _read(folder, file, bool(outer.repository and outer.repository.ignore_case))
        return replace(outer, stack=(*outer.stack, own))

    def sparing(self, folder: str) -> Ignores:
        """Without the lines that would hide a subfolder."""
        if not self._matches(folder, is_folder=True):
            return self

        def others(given: Patterns) -> Patterns:
            alone = (replace(given, lines=(line,)) for line in given.lines)
            kept = (each.lines[0] for each in alone if not each.verdict(folder, is_folder=True))
            return replace(given, lines=tuple(kept))

        return replace(self, stack=tuple(map(others, self.stack)))


def for_named(folder: str, known: dict[str, Ignores]) -> Ignores:
    """A folder that the user names is searched even if it is ignored.

    Patterns count from the repository's root, or outside one, from the working folder.
    """
    if folder not in known:
        is_nested = repository_root(folder) or paths.below(folder, os.getcwd())
        outer = Ignores()
        if is_nested and not _is_root(folder):
            outer = for_named(os.path.dirname(folder), known).sparing(folder)
        known[folder] = outer.within(folder)
    return known[folder]


def _read(folder: str, name: str, ignore_case: bool) -> Patterns:
    try:
        with open(os.path.join(folder, name), "rb") as file:
            text = file.read().removeprefix(codecs.BOM_UTF8).decode("latin-1")
    except OSError:
        text = ""
    lines = tuple(line.removesuffix("\r") for line in text.split("\n"))
    return Patterns(folder, lines, ignore_case, by_byte=True)
