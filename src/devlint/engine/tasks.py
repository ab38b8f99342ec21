"""Carries out one task, from bytes to bytes."""

from __future__ import annotations

from devlint.diagnostic import Diagnostic
from devlint.engine import baseline, fixing, noqa
from devlint.engine.pipeline import Checker
from devlint.engine.results import Result, Task, is_internal_error, unreadable
from devlint.source import disk
from devlint.source.opening import encoding_for
from devlint.source.text import SourceError, decode, encode


def perform(checker: Checker, task: Task) -> Result:
    path = task.path

    def check_new(text: str) -> list[Diagnostic]:
        return baseline.without(checker.check(path, text, task.options), task.accepted)

    try:
        data = disk.read(path) if task.data is None else task.data
        encoding = encoding_for(path, data)
        text = decode(data, encoding)
        if task.edit:
            fixed, count, left = (
                fixing.fix_text(path, text, check_new, task.unsafe, checker.is_exported)
                if task.edit == "fix"
                else noqa.add(path, text, check_new, task.reason)
            )
            after = encode(fixed, encoding, data) if count else data
            return Result(path, left, before=data, after=after, fixed=count)
    except SourceError as error:
        return Result(path, [unreadable(path, error)])
    found = checker.check(path, text, task.options)
    is_reusable = task.data is None and not any(map(is_internal_error, found))
    answers = {path: disk.digest(data)}  # It comes first, and outranks a later read of the file.
    seen = answers | checker.files.answers() | answers if is_reusable else {}
    return Result(path, found, seen, learnt=checker.files.learnt())
