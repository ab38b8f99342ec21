"""The options that `check` and `fix` share, and the run that they describe."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import click

from devlint import paths, patterns
from devlint.engine import git, store
from devlint.engine.results import Task
from devlint.engine.run import Run
from devlint.patterns import Patterns
from devlint.settings import (
    SEVERITIES,
    Resolver,
    UsageError,
    check_patterns,
    parse_selectors,
    parse_targets,
)

F = TypeVar("F", bound=Callable[..., Any])
_PLAIN = ("unsafe_fixes", "respect_gitignore", "fail_on")
_ITEM = re.compile(r"(?:\{(?:[^{}]|\{[^{}]*\})*\}|[^,])+")  # A comma in braces separates nothing.


def _list(name: str, metavar: str, text: str) -> Callable[[F], F]:
    return click.option(name, multiple=True, metavar=metavar, help=text)


cache_dir = click.option("--cache-dir", metavar="FOLDER", help="Where the cache is kept.")
extend_select = _list("--extend-select", "RULES", "Run these rules too.")
targets = _list("--targets", "TARGETS", "Where the project runs: cpu, cuda, multi-gpu or mps.")
config = click.option("--config", metavar="FILE", help="Take the settings from FILE.")
isolated = click.option("--isolated", is_flag=True, help="Ignore all settings files.")
_SHARED: list[Callable[[Any], Any]] = [
    click.argument("paths", nargs=-1),
    _list("--select", "RULES", "Run only these rules: codes, prefixes or names, with commas."),
    extend_select,
    targets,
    _list("--ignore", "RULES", "Don't run these rules."),
    _list("--exclude", "PATTERNS", "Skip these files and folders instead of the usual ones."),
    _list("--extend-exclude", "PATTERNS", "Skip these files and folders too."),
    click.option("--force-exclude", is_flag=True, help="Skip excluded files even when named."),
    click.option(
        "--respect-gitignore/--no-respect-gitignore",
        default=None,
        help="Skip what git ignores. This is the default.",
    ),
    click.option(
        "--unsafe-fixes/--no-unsafe-fixes",
        default=None,
        help="Include fixes that may change behaviour.",
    ),
    click.option(
        "--fail-on",
        type=click.Choice(SEVERITIES),
        help="The lowest severity that exits with 1. The default is warning.",
    ),
    click.option("--baseline", metavar="FILE", help="Leave out the findings recorded in FILE."),
    click.option("--no-baseline", is_flag=True, help="Don't use the baseline from the settings."),
    config,
    isolated,
    click.option("--stdin-filename", metavar="PATH", help="The name of the file given as `-`."),
    click.option(
        "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Use at most N processes."
    ),
    click.option("-n", "--no-cache", is_flag=True, help="Neither read nor write the cache."),
    cache_dir,
    click.option("-q", "--quiet", is_flag=True, help="Print findings or a diff, and nothing else."),
]


def shared(command: F) -> F:
    for option in reversed(_SHARED):
        command = option(command)
    return command


def prepare(given: dict[str, Any]) -> tuple[Run, list[Task]]:
    refuse_together(given, "config", "isolated")
    resolver = Resolver(given["config"], given["isolated"], overrides(given))
    folder = store.location(resolver.for_folder(os.getcwd()).root, given["cache_dir"])
    run = Run(resolver, given["jobs"], None if given["no_cache"] else folder)
    if not reads_stdin(given):
        return run, run.tasks(scope(given))
    if set(given["paths"]) - {"-"}:
        raise UsageError("standard input can't be checked together with paths")
    path = os.path.abspath(given["stdin_filename"] or "-")
    given["input"] = sys.stdin.buffer.read()
    settings = resolver.for_file(path)
    is_excluded = settings.force_exclude and settings.excludes(path)
    return run, [] if is_excluded else [run.task(path, given["input"])]


def refuse_together(given: dict[str, Any], name: str, *others: str) -> None:
    for other in others:
        if given[name] not in (None, False) and given[other] not in (None, False):
            first, second = (each.replace("_", "-") for each in (name, other))
            raise UsageError(f"--{first} and --{second} can't be used together")


def scope(given: dict[str, Any]) -> list[str]:
    """The files and folders that the run covers."""
    return [] if reads_stdin(given) else list(given["paths"] or ["."])


def reads_stdin(given: dict[str, Any]) -> bool:
    return "-" in given["paths"] or given["stdin_filename"] is not None


def project_root() -> str:
    return git.repository_root(os.getcwd()) or os.getcwd()


def overrides(given: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, parse in _PARSERS.items():
        if given.get(name):
            where = "--" + name.replace("_", "-")
            items = [item.strip() for each in given[name] for item in _ITEM.findall(each)]
            found[name] = parse(filter(None, items), where)
    found |= {name: True for name in ("force_exclude", "show_excused") if given.get(name)}
    found |= {name: given[name] for name in _PLAIN if given.get(name) is not None}
    if given.get("no_baseline") or given.get("write_baseline"):
        found["baseline"] = None
    elif given.get("baseline"):
        found["baseline"] = given["baseline"]
    return found


def parse_patterns(given: Iterable[str], where: str) -> tuple[str | Patterns, ...]:
    lines = [line for each in given for line in patterns.expanded(paths.with_slashes(each))]
    check_patterns(lines, where)
    return tuple(patterns.from_command_line(line, os.getcwd()) or line for line in lines)


_PARSERS: dict[str, Callable[[Iterable[str], str], object]] = {
    **dict.fromkeys(("select", "extend_select", "ignore"), parse_selectors),
    **dict.fromkeys(("exclude", "extend_exclude"), parse_patterns),
    "targets": parse_targets,
}
