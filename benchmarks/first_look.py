"""Precision on code that devlint had never been run on.

A round is a folder in `first-look/`. Its `sources.txt` has a release (`name==version`) or a
repository (`owner/name@commit`) on each line, and its `labels.jsonl` has the model-made labels.

`sample` prints the findings to label. `score` prints the figures for the labels, as they were
taken and for those findings that today's devlint still reports.
"""

import argparse
import json
import random
from collections import Counter
from pathlib import Path

from linter import check
from repositories import unpacked_source
from wheels import STORE

ROUNDS = Path(__file__).parent / "first-look"
SEED = 0
PER_SEVERITY = {"error": 80, "warning": 60}
PER_SOURCE = 15  # One project's habit must not fill the sample.
SEVERITIES, VERDICTS = ("error", "warning"), ("true", "latent", "style", "false")


def findings_of(folder):
    for source in (folder / "sources.txt").read_text().split():
        yield from check(unpacked_source(source))


def identity(finding):
    path, at = Path(finding["filename"]).relative_to(STORE).as_posix(), finding["location"]
    return f"{path}:{at['row']}:{at['column']}:{finding['code']}"


def drawn(findings):
    shuffled, taken = sorted(findings, key=identity), Counter()
    random.Random(SEED).shuffle(shuffled)
    for finding in shuffled:
        severity = finding["severity"]
        source = identity(finding).partition("/")[0], severity
        if taken[severity] < PER_SEVERITY[severity] and taken[source] < PER_SOURCE:
            taken.update([severity, source])
            yield finding


def for_labelling(finding):
    fix = finding["fix"]
    return {
        "id": identity(finding),
        "severity": finding["severity"],
        "message": finding["message"],
        "trace": [
            f"{step['filename']}:{step['location']['row']}: {step['message']}"
            for step in finding["related"]
        ],
        "safe_fix": fix["edits"] if fix and fix["applicability"] == "safe" else None,
    }


def print_figures(title, labels):
    print(title)
    for severity in SEVERITIES:
        counts = Counter(each["verdict"] for each in labels if each["severity"] == severity)
        shares = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS)
        share = counts["false"] / max(counts.total(), 1)
        print(f"  {counts.total()} {severity}s: {shares} ({share:.0%} false)")
    fixes = Counter(each["fix"] for each in labels)
    if labelled := fixes["ok"] + fixes["wrong"]:
        print(f"  {labelled} safe fixes: {fixes['wrong']} wrong")


def as_today(labels, findings):
    today = {identity(finding): for_labelling(finding) for finding in findings}
    for label in labels:
        if now := today.get(label["id"]):
            fix = label["fix"] if now["safe_fix"] else "none"
            yield label | {"severity": now["severity"], "fix": fix}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("action", choices=["sample", "score"])
    rounds = sorted(each.parent.name for each in ROUNDS.glob("*/sources.txt"))
    parser.add_argument("round", choices=rounds)
    args = parser.parse_args()
    findings = [each for each in findings_of(ROUNDS / args.round) if each["code"] != "DEV000"]
    if args.action == "sample":
        for finding in sorted(drawn(findings), key=identity):
            print(json.dumps(for_labelling(finding)))
        return
    lines = (ROUNDS / args.round / "labels.jsonl").read_text().splitlines()
    labels = [json.loads(line) for line in lines]
    print_figures("As labelled", labels)
    print_figures(f"Still reported, among {len(findings)} today", [*as_today(labels, findings)])


if __name__ == "__main__":
    main()
