"""Precision by rule: today's findings on published releases, against `labels.jsonl`.

The labels are model-labelled. A finding without one counts as false, and is printed for reading.
"""

import argparse
import json
from collections import Counter
from pathlib import Path

from linter import check
from wheels import MATURE, RESEARCH, STORE, unpacked_all

HERE = Path(__file__).parent
GROUPS = {"mature": MATURE, "research": RESEARCH}


def read(name):
    return [json.loads(line) for line in (HERE / name).read_text().splitlines()]


def identity(entry):
    return entry["path"], entry["row"], entry["column"], entry["code"]


def labelled_findings(releases):
    verdicts = {identity(label): label["true"] for label in read("labels.jsonl")}
    folders = unpacked_all(releases)
    lines = sum(path.read_bytes().count(b"\n") for top in folders for path in top.rglob("*.py"))
    findings = check(*folders)
    print(f"{len(findings)} findings in {lines:,} lines")
    for finding in findings:
        path = Path(finding["filename"]).relative_to(STORE).as_posix()
        entry = {"path": path, **finding["location"], "code": finding["code"]}
        if identity(entry) not in verdicts:
            print("no label:", json.dumps(entry), finding["message"])
        yield entry | {"severity": finding["severity"], "true": verdicts.get(identity(entry))}


def print_table(entries):
    total, true = Counter(), Counter()
    for entry in entries:
        for row in (entry["code"], "all"):
            total[row, entry["severity"]] += 1
            true[row, entry["severity"]] += bool(entry["true"])
    for key in sorted(total):
        print(
            f"{key[0]:6} {key[1]:7} {true[key]:3} of {total[key]:3}  {true[key] / total[key]:.0%}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("group", choices=GROUPS)
    print_table(labelled_findings(GROUPS[parser.parse_args().group]))


if __name__ == "__main__":
    main()
