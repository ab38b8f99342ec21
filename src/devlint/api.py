"""The functions that `devlint` exports. Import them from there."""

from __future__ import annotations

import os
from collections.abc import Iterable

from devlint.diagnostic import Diagnostic
from devlint.engine import fixing
from devlint.engine.pipeline import Checker
from devlint.engine.run import Run
from devlint.settings import Options, Resolver, parse_selectors

StrPath = str | os.PathLike[str]


def check_source(
    source: str,
    filename: StrPath = "<source>",
    *,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
) -> list[Diagnostic]:
    """The findings in some Python code, or in a notebook if `filename` ends in `.ipynb`.

    Imports are followed from where `filename` is. No settings file is read.
    """
    path, options = _prepare(filename, select, ignore)
    return [each for each in Checker().check(path, source, options) if each.code in options.codes]


def fix_source(
    source: str,
    filename: StrPath = "<source>",
    *,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    unsafe_fixes: bool = False,
) -> str:
    """The source with its fixes applied. Source that can't be parsed comes back as it is."""
    path, options = _prepare(filename, select, ignore)
    checker = Checker()
    return fixing.fix_text(
        path,
        source,
        lambda text: checker.check(path, text, options),
        unsafe_fixes,
        checker.is_exported,
    )[0]


def check_paths(
    paths: StrPath | Iterable[StrPath],
    *,
    select: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
    isolated: bool = False,
) -> list[Diagnostic]:
    """What `devlint check` reports for these files and folders, without a cache or workers."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    run = Run(_resolver(select, ignore, isolated))
    results = run.check(run.tasks([os.fspath(path) for path in given]))
    return [each for result in results for each in result.diagnostics]


def _resolver(select: Iterable[str] | None, ignore: Iterable[str], isolated: bool) -> Resolver:
    overrides = {
        name: parse_selectors([given] if isinstance(given, str) else given, f"`{name}`")
        for name, given in (("select", select), ("ignore", ignore))
        if given is not None
    }
    return Resolver(isolated=isolated, overrides=overrides)


def _prepare(
    filename: StrPath, select: Iterable[str] | None, ignore: Iterable[str]
) -> tuple[str, Options]:
    path = os.path.abspath(filename)
    return path, _resolver(select, ignore, isolated=True).for_file(path).options_for(path)
