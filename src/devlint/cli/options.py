"""The options that `check` and `fix` share, and the run that they describe."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import Any, TypeVar

import click

from devlint.cli import output
from devlint.engine import discovery, store
from devlint.engine.results import Task
from devlint.engine.run import Run
from devlint.settings import Resolver, UsageError, parse_selectors

F = TypeVar("F", bound=Callable[..., Any])
_SELECTORS = ("select", "extend_select", "ignore")
_PATTERNS = ("exclude", "extend_exclude")


def _list(name: str, metavar: str, text: str) -> Callable[[F], F]:
    return click.option(name, multiple=True, metavar=metavar, help=text)


_SHARED: list[Callable[[Any], Any]] = [
    click.argument("paths", nargs=-1),
    _list("--select", "RULES", "Run only these rules: codes, prefixes or names, with commas."),
    _list("--extend-select", "RULES", "Run these rules too."),
    _list("--ignore", "RULES", "Don't run these rules."),
    _list("--exclude", "PATTERNS", "Skip these files and folders instead of the usual ones."),
    _list("--extend-exclude", "PATTERNS", "Skip these files and folders too."),
    click.option("--force-exclude", is_flag=True, help="Skip excluded files even when named."),
    click.option("--baseline", metavar="FILE", help="Leave out the findings recorded in FILE."),
    click.option("--no-baseline", is_flag=True, help="Don't use the baseline from the settings."),
    click.option("--config", metavar="FILE", help="Take the settings from FILE."),
    click.option("--isolated", is_flag=True, help="Ignore all settings files."),
    click.option("--stdin-filename", metavar="PATH", help="The name of the file given as `-`."),
    click.option(
        "-j", "--jobs", type=click.IntRange(1), metavar="N", help="Use at most N processes."
    ),
    click.option("-n", "--no-cache", is_flag=True, help="Neither read nor write the cache."),
]


def shared(command: F) -> F:
    for option in reversed(_SHARED):
        command = option(command)
    return command


def prepare(given: dict[str, Any]) -> tuple[Run, list[Task]]:
    if given["config"] and given["isolated"]:
        raise UsageError("--config and --isolated can't be used together")
    resolver = Resolver(given["config"], given["isolated"], _overrides(given))
    root = resolver.for_folder(os.getcwd()).root
    run = Run(resolver, given["jobs"], None if given["no_cache"] else store.location(root))
    if not reads_stdin(given):
        tasks = run.tasks(given["paths"] or ["."])
        if not tasks and not given["force_exclude"]:
            output.note([("warning", "bold yellow"), (": no Python files found\n", "")])
        return run, tasks
    if set(given["paths"]) - {"-"}:
        raise UsageError("standard input can't be checked together with paths")
    path = os.path.abspath(given["stdin_filename"] or "-")
    given["input"] = sys.stdin.buffer.read()
    settings = resolver.for_file(path)
    is_excluded = settings.force_exclude and settings.excludes(path)
    return run, [] if is_excluded else [run.task(path, given["input"])]


def reads_stdin(given: dict[str, Any]) -> bool:
    return "-" in given["paths"] or given["stdin_filename"] is not None


def project_root() -> str:
    return discovery.repository_root(os.getcwd()) or os.getcwd()


def _overrides(given: dict[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name in (*_SELECTORS, *_PATTERNS):
        if given[name]:
            items = [
                item.strip() for each in given[name] for item in each.split(",") if item.strip()
            ]
            if name in _SELECTORS:
                found[name] = parse_selectors(items, "--" + name.replace("_", "-"))
            else:  # A path on the command line is relative to the working folder.
                found[name] = tuple(
                    os.path.abspath(i) if "/" in i.rstrip("/") else i for i in items
                )
    if given["force_exclude"]:
        found["force_exclude"] = True
    if given.get("unsafe_fixes") is not None:
        found["unsafe_fixes"] = given["unsafe_fixes"]
    if given["no_baseline"] or given.get("write_baseline"):
        found["baseline"] = None
    elif given["baseline"]:
        found["baseline"] = given["baseline"]
    return found
