"""`devlint clean`."""

from __future__ import annotations

import os

import click

from devlint.cli import options, output
from devlint.engine import store
from devlint.report import short_path
from devlint.settings import Resolver, UsageError


@click.command()
@options.cache_dir
def clean(cache_dir: str | None) -> None:
    """Delete the cache."""
    folder = store.location(Resolver().for_folder(os.getcwd()).root, cache_dir)
    if folder is None:
        raise UsageError("cannot delete the cache: its path has a link, which devlint won't follow")
    try:
        existed = store.clean(folder)
    except OSError as error:
        raise UsageError(f"cannot delete the cache in {folder}: {error.strerror}") from None
    output.note(
        [(f"{'Deleted the' if existed else 'There is no'} cache in {short_path(folder)}.\n", "")]
    )
