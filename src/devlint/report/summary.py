"""The counts at the end of a report, and `--statistics`."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence

from devlint.diagnostic import Diagnostic
from devlint.report import Styled, count

_KINDS = {
    "cuda": ("fails on a GPU", "fail on a GPU"),
    "maybe": ("may fail on a GPU", "may fail on a GPU"),
    "cpu": ("ties the code to CUDA", "tie the code to CUDA"),
    "multi-gpu": ("fails on a second GPU", "fail on a second GPU"),
    "mps": ("fails on MPS", "fail on MPS"),
}
_FOR_CUDA_ONLY = (
    'If it only ever runs on CUDA, set `targets = ["cuda"]`.',
    "To port it, see `devlint fix --unsafe-fixes --select DEV002,DEV019,DEV101`.",
)


def totals(
    found: Sequence[Diagnostic], after_fixing: bool, is_unsafe: bool, has_targets: bool
) -> Styled:
    if excused := sum(each.severity == "excused" for each in found):
        rest = totals(
            [each for each in found if not each.excuse], after_fixing, is_unsafe, has_targets
        )
        return [*rest, (f"{excused} excused.\n", "")]
    if not found:
        return [("All checks passed!\n", "bold green")]
    severities = Counter(each.severity for each in found)
    parts = " and ".join(count(severities[name], name) for name in sorted(severities))
    out = [(f"{parts} left.\n" if after_fixing else f"Found {parts}.\n", "bold")]
    out += _meaning(found, has_targets)
    grades = Counter(each.fix.applicability for each in found if each.fix)
    if not grades:
        return out
    text = f"{grades['safe']} fixable with `devlint fix --apply`"
    if grades["unsafe"] and (is_unsafe or not grades["safe"]):
        text = f"{grades.total()} fixable with `devlint fix --apply --unsafe-fixes`"
    elif grades["unsafe"]:
        text += f", {grades['unsafe']} more with `--unsafe-fixes`"
    return [*out, (text + ".\n", "")]


def _meaning(found: Sequence[Diagnostic], has_targets: bool) -> Styled:
    kinds = Counter(_kind(each) for each in found if each.fails_on)
    said = (f"{n} {words[n > 1]}" for kind, words in _KINDS.items() if (n := kinds[kind]))
    lines = ["; ".join(said) + "."] if kinds else []
    if not has_targets and any(_kind(f) == "cpu" and f.severity == "warning" for f in found):
        lines += _FOR_CUDA_ONLY
    return [(f"{line}\n", "") for line in lines]


def _kind(found: Diagnostic) -> str:
    """The likeliest machine that it fails on."""
    if "cuda" in found.fails_on:
        return "cuda" if found.severity == "error" else "maybe"
    return next(iter(found.fails_on), "")


def statistics(found: Sequence[Diagnostic], as_json: bool) -> Styled:
    counts = Counter((each.code, each.name) for each in found)
    safe = Counter(each.code for each in found if each.fix and each.fix.applicability == "safe")
    rows = sorted(counts.items(), key=lambda row: (-row[1], row[0]))
    if as_json:
        listed = [
            {"code": code, "name": name, "count": number, "fixable": safe[code] > 0}
            for (code, name), number in rows
        ]
        return [(json.dumps(listed, indent=2) + "\n", "")]
    width = len(str(max(counts.values(), default=0)))
    out: Styled = []
    for (code, name), number in rows:
        out += [(f"{number:>{width}}  ", "bold"), (code, "bold red"), (f"  {name}\n", "")]
    return out
