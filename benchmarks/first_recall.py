"""Recall on code that devlint had never been run on.

A round's folder in `first-look/` has `mistakes.jsonl`, with one-line mistakes to make in correct
scripts. It may also have `history.jsonl`, with device bugs that application repositories fixed.

22 of round 5's fixes aren't on the default branch, so a clone needs its other refs.
"""

import argparse
import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path

from linter import check, codes_by_row, statement_rows
from repositories import checked_out

ROUNDS = Path(__file__).parent / "first-look"


def is_bug_found(bug):
    """Whether a finding points at one of its statements, and that file has fewer after the fix."""
    before, after = (checked_out(bug["repo"], bug[each]) for each in ("commit", "fixed_by"))
    findings, rows = check(before), statement_rows(before / bug["path"], bug["lines"])
    is_pointed_at = not rows.isdisjoint(codes_by_row(findings))
    return is_pointed_at and steps_in(check(after), after / bug["path"]) < steps_in(
        findings, before / bug["path"]
    )


def steps_in(findings, path):
    steps = (step for each in findings for step in (each, *each["related"]))
    return sum(Path(step["filename"]).resolve() == path.resolve() for step in steps)


def is_mistake_found(mistake):
    """Whether making it draws a new finding that points into its file."""
    with tempfile.TemporaryDirectory() as scratch:
        original = checked_out(mistake["repo"], mistake["commit"])
        copy = shutil.copytree(original, Path(scratch, "project"))
        known, path = {identity(each) for each in check(copy)}, copy / mistake["path"]
        lines = path.read_text(encoding="utf-8").split("\n")
        line = lines[mistake["row"] - 1]
        edited = line[: mistake["start"]] + mistake["insert"] + line[mistake["end"] :]
        lines[mistake["row"] - 1] = edited
        path.write_text("\n".join(lines), encoding="utf-8")
        return steps_in([each for each in check(copy) if identity(each) not in known], path) > 0


def identity(finding):
    return finding["code"], finding["filename"], finding["location"]["row"]


def score(listing, is_found):
    total, found = Counter(), Counter()
    for entry in map(json.loads, listing.read_text().splitlines()):
        total[entry["kind"]] += 1
        if is_found(entry):
            found[entry["kind"]] += 1
        else:
            rows = entry.get("lines") or [entry["row"]]
            print(f"missed {entry['kind']} {entry['repo']} {entry['path']} {rows}")
    kinds = ", ".join(f"{kind} {found[kind]}/{count}" for kind, count in total.most_common())
    print(f"{listing.stem}: found {found.total()} of {total.total()} ({kinds})")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("round", choices=[each.parent.name for each in ROUNDS.glob("*/mistakes.*")])
    parser.add_argument("--only", choices=["history", "mistakes"])
    args = parser.parse_args()
    for name, is_found in (("history", is_bug_found), ("mistakes", is_mistake_found)):
        listing = ROUNDS / args.round / f"{name}.jsonl"
        if args.only in (None, name) and listing.exists():
            score(listing, is_found)


if __name__ == "__main__":
    main()
