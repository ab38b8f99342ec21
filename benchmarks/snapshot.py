"""Record the findings and fixes on the benchmark code, to see what a change to devlint does."""

import argparse
import difflib
import json
import sys
import tokenize
from collections import Counter, defaultdict
from pathlib import Path

from linter import check
from wheels import MATURE, RESEARCH, unpacked

HERE = Path(__file__).resolve().parent
FIXTURES = HERE.parent / "tests" / "fixtures"


def read(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def every_source():
    shipped = [f"{bug['package']}=={bug['version']}" for bug in read(HERE / "shipped-bugs.jsonl")]
    return sorted({"fixtures", *MATURE, *RESEARCH, *shipped})


def changed_lines(path, edits):
    """What the edits do to the text, which is the same however they are split."""
    with tokenize.open(path) as file:
        before = file.read().split("\n")
    text = "\n".join(before)

    def offset(place):
        return sum(len(line) + 1 for line in before[: place["row"] - 1]) + place["column"] - 1

    def span(edit):
        return offset(edit["location"]), offset(edit["end_location"])

    for edit in sorted(edits, key=span)[::-1]:  # Insertions at one place keep their order.
        start, end = span(edit)
        text = text[:start] + edit["content"].replace("\r\n", "\n") + text[end:]
    return list(difflib.unified_diff(before, text.split("\n"), n=0, lineterm=""))[2:]


def entries(source):
    if source == "fixtures":
        root, folders = FIXTURES, [FIXTURES / "bugs", FIXTURES / "clean"]
    else:
        root = unpacked(*source.split("==")).resolve()
        folders = [root]
    for finding in check(*folders):
        path, fix = Path(finding["filename"]).resolve(), finding["fix"]
        yield {
            "source": source,
            "path": path.relative_to(root).as_posix(),
            **finding["location"],
            **{name: finding[name] for name in ("code", "severity", "message")},
            "fix": fix and fix | {"lines": changed_lines(path, fix["edits"])},
        }


def by_place(found):
    """One place can have several findings of a rule, so they are numbered."""
    groups = defaultdict(list)
    for entry in found:
        groups["{source} {path}:{row}:{column} {code}".format(**entry)].append(entry)
    return {(place, n): each for place, group in groups.items() for n, each in enumerate(group)}


def fix_of(entry):
    fix = entry["fix"]
    return [fix["applicability"], *fix["lines"]] if fix else ["no fix"]


def compare(recorded, current):
    """Print the differences, and return whether there are any."""
    before, after, counts = by_place(recorded), by_place(current), Counter()
    for key in sorted(before.keys() | after.keys()):
        old, new, changes = before.get(key), after.get(key), {}
        if not (old and new):
            changes["went" if old else "came"] = "{severity}: {message}".format(**old or new)
        if old and new and old["severity"] != new["severity"]:
            changes["changed severity"] = f"{old['severity']} to {new['severity']}"
        if old and new and fix_of(old) != fix_of(new):
            was, now = ("\n    ".join(fix_of(entry)) for entry in (old, new))
            changes["changed fix"] = f"\n  was: {was}\n  now: {now}"
        for kind, detail in changes.items():
            print(f"{kind}: {key[0]} {detail}")
        counts.update(list(changes) or ["same"])
    kinds = ("went", "came", "changed severity", "changed fix", "same")
    totals = ", ".join(f"{counts[kind]} {kind}" for kind in kinds)
    print(f"{len(before)} findings before and {len(after)} now: {totals}")
    return counts.total() > counts["same"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["record", "compare"])
    parser.add_argument("file", type=Path)
    parser.add_argument(
        "sources",
        nargs="*",
        help="`fixtures` or NAME==VERSION (default: all to record, and those recorded to compare)",
    )
    args = parser.parse_args()
    if wrong := [each for each in args.sources if each != "fixtures" and each.count("==") != 1]:
        parser.error(f"{wrong[0]} is neither `fixtures` nor NAME==VERSION")
    named = sorted(set(args.sources))
    if args.action == "record":
        sources = named or every_source()
        found = [entry for source in sources for entry in entries(source)]
        # The first line tells a source without findings from one that wasn't checked.
        lines = (json.dumps(each) + "\n" for each in [{"sources": sources}, *found])
        args.file.write_text("".join(lines), encoding="utf-8")
        print(f"recorded {len(found)} findings")
        return
    header, *recorded = read(args.file)
    sources = named or header["sources"]
    if missing := [each for each in sources if each not in header["sources"]]:
        parser.error(f"{args.file} has no record of {missing[0]}")
    current = [entry for source in sources for entry in entries(source)]
    sys.exit(compare([entry for entry in recorded if entry["source"] in sources], current))


if __name__ == "__main__":
    main()
