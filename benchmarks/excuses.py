"""Count the candidates that each excuse alone hides or lowers, on the benchmark's code."""

import argparse
import json
import os
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from repositories import unpacked_source
from snapshot import every_source

from devlint import rules
from devlint.engine.pipeline import Checker, verdicts_of
from devlint.settings import Options
from devlint.source.limits import with_deep_stack
from devlint.source.opening import open_document
from devlint.source.text import SourceError
from devlint.verdicts import checks, grading

OPTIONS = Options(tuple(rules.catalogue()))
CATCH_ALL = "no-sign-of-gpu"  # It holds whenever one of the finer excuses for an argument does.


def silencing(trace, subject, rule, is_assumed):
    fitting = grading.in_order(type(subject), rule, is_assumed)
    names = {each.name for each, silences in fitting if silences and each.test(trace, subject)}
    return names - {CATCH_ALL} or names


def deciding(trace, grade):
    """The excuses without which the candidate would be reported, or would be an error."""
    rule, pattern, failures, is_plain, _ = grade.candidate
    if grade:
        return {each.excuse.name for each in grade.excuses if not each.silences}
    heeds_hints = grading.hints_may_silence(trace, grade.candidate, failures)
    whole = silencing(trace, pattern, rule, heeds_hints)
    each = [silencing(trace, f, "", trace.is_assumed(f)) for f in failures] + [set()] * is_plain
    return {name for own in each if len(own | whole) == 1 for name in own | whole}


def in_file(checker, path):
    document = open_document(str(path), path.read_text(encoding="utf-8", errors="replace"))
    with checker.traced(str(path), document, OPTIONS) as trace:
        verdicts_of(trace, OPTIONS)
        for grade in [*grading.graded(trace)]:
            for name in deciding(trace, grade):
                rule, pattern, failures, *_ = grade.candidate
                places = [trace.span(each) for each in (pattern, *(f.point for f in failures[:3]))]
                at, *raising = (f"{each.path}:{each.start.row}" for each in places)
                yield {"excuse": name, "hides": not grade, "code": rule, "at": at, "uses": raising}


def in_source(source):
    checker, found = Checker(), []
    for path in sorted(unpacked_source(source).resolve().rglob("*.py")):
        try:
            found += with_deep_stack(lambda path=path: [*in_file(checker, path)])
        except SourceError:
            continue
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", help="NAME==VERSION or OWNER/NAME@COMMIT")
    parser.add_argument("--list", type=Path, help="write each candidate to this file")
    args = parser.parse_args()
    sources = args.sources or [each for each in every_source() if each != "fixtures"]
    with ProcessPoolExecutor(os.cpu_count()) as pool:
        found = [each for listed in pool.map(in_source, sources) for each in listed]
    if args.list:
        args.list.write_text("".join(json.dumps(each) + "\n" for each in found), encoding="utf-8")
    counts = Counter((each["excuse"], each["hides"]) for each in found)
    checks.by_code()
    for name, strength, *_ in sorted(grading.EXCUSES):
        hidden, lowered = counts[name, True], counts[name, False]
        print(f"{name:26}{strength.value:12}{hidden:6} hidden{lowered:5} lowered")


if __name__ == "__main__":
    main()
