"""The rules' documentation in Markdown, for `devlint rule` and `docs/rules.md`."""

from __future__ import annotations

import re

from devlint import rules

_LINK = re.compile(r"\[([^\]]+)\]\((\w+\.md)[#\w-]*\)")


def summary(code: str) -> str:
    return rules.explanation(code).partition("\n")[0]


def section(code: str) -> str:
    return f"## {code} {rules.catalogue()[code]}\n\n{rules.explanation(code)}\n"


def unlinked(text: str) -> str:
    """Links between the pages of the manual lead nowhere outside it."""
    return _LINK.sub(r"\1 (devlint's docs/\2)", text)


def manual() -> str:
    rows = "\n".join(
        f"| [{code}](#{code.lower()}-{name}) | `{name}` | {summary(code)} |"
        for code, name in rules.catalogue().items()
    )
    sections = "\n".join(map(section, rules.catalogue()))
    return f"""# Rules

<!-- Generated from the rules' docstrings by `make docs`. -->

An **error** has been traced to an operation that raises on one of the project's
[targets](settings.md#targets). A **warning** has no such trace, or has an excuse, and says which.
[Excuses](excuses.md) lists every reason for which a finding is lowered or dropped.
**Model code** is a module's `forward`, Lightning's step and batch hooks, a metric's `update` and
`compute`, and whatever they call.

A fix is **safe** when code that ran before gives the same results afterwards: the same dtypes,
seeded random values, autograd leaves and checkpoint keys. Each fix is graded on its own, and an
unsafe one says why. A fix that deletes a comment is always unsafe.

| Code | Name | Reports |
|---|---|---|
{rows}

{sections}"""
