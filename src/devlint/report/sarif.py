"""SARIF 2.1.0, with each finding's trace and fix."""

from __future__ import annotations

import json
import os
import textwrap
from typing import Any
from urllib.parse import quote

import devlint
from devlint import paths, rules
from devlint.diagnostic import Diagnostic, Edit, Related
from devlint.report import Report, Styled, rule_docs, with_cell

_SCHEMA = (
    "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
)
_ROOT = "%SRCROOT%"
# GitHub limits a rule's description, and requires all four numbers of a region.
_MAX_DESCRIPTION = 1000
_FILE_START = {"startLine": 1, "startColumn": 1, "endLine": 1, "endColumn": 2}


def render(report: Report) -> Styled:
    codes = sorted({each.code for each in report.diagnostics})
    driver = {"name": "devlint", "version": devlint.__version__, "rules": list(map(_rule, codes))}
    run = {
        "tool": {"driver": driver},
        "columnKind": "unicodeCodePoints",
        "originalUriBaseIds": {_ROOT: {"uri": _file_uri(report.root).rstrip("/") + "/"}},
        "results": [_result(report, each, codes.index(each.code)) for each in report.diagnostics],
    }
    return [
        (json.dumps({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}, indent=2) + "\n", "")
    ]


def _rule(code: str) -> dict[str, Any]:
    explanation = rule_docs.unlinked(rules.explanation(code))
    introduction = textwrap.shorten(explanation.partition("\n###")[0], _MAX_DESCRIPTION)
    return {
        "id": code,
        "name": rules.catalogue()[code],
        "shortDescription": _message(rule_docs.summary(code)),
        "fullDescription": _message(introduction),
        "help": _message(explanation) | {"markdown": _without_placeholders(explanation)},
    }


def _result(report: Report, found: Diagnostic, index: int) -> dict[str, Any]:
    result: dict[str, Any] = {
        "ruleId": found.code,
        "ruleIndex": index,
        "level": found.severity,
        "message": _message(with_cell(found.message, found.cell, found.location)),
        "locations": [_location(report, found)],
        "partialFingerprints": {"devlint/v1": found.fingerprint or found.code},
    }
    if found.related:
        steps = [
            _location(report, step)
            | {"message": _message(with_cell(step.message, step.cell, step.location))}
            for step in found.related
        ]
        result["relatedLocations"] = [step | {"id": number} for number, step in enumerate(steps, 1)]
        flow = [{"location": step} for step in (_location(report, found), *steps)]
        result["codeFlows"] = [{"threadFlows": [{"locations": flow}]}]
    if found.fix and not found.cell:  # A cell's rows aren't those of its file.
        replacements = [
            {"deletedRegion": _region(edit), "insertedContent": {"text": edit.content}}
            for edit in found.fix.edits
        ]
        change = {
            "artifactLocation": _artifact(report, found.filename),
            "replacements": replacements,
        }
        result["fixes"] = [
            {
                "description": _message(found.fix.message),
                "artifactChanges": [change],
                "properties": {"applicability": found.fix.applicability},
            }
        ]
    return result


def _message(text: str) -> dict[str, str]:
    """Braces would be placeholders, and `[a](b)` a link."""
    if "](" in text:
        text = text.replace("[", "\\[").replace("]", "\\]")
    return {"text": _without_placeholders(text)}


def _without_placeholders(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def _artifact(report: Report, path: str) -> dict[str, str]:
    name = report.in_project(path)
    if os.path.isabs(name):  # It is on another drive.
        return {"uri": _file_uri(name)}
    return {"uri": quote(os.fsencode(name)), "uriBaseId": _ROOT}


def _file_uri(path: str) -> str:
    name = quote(os.fsencode(paths.with_slashes(path)), safe="/:")
    return f"file:{name}" if name.startswith("//") else f"file:///{name.lstrip('/')}"


def _location(report: Report, place: Diagnostic | Related) -> dict[str, Any]:
    region = _FILE_START if place.cell else _region(place)
    return {
        "physicalLocation": {
            "artifactLocation": _artifact(report, place.filename),
            "region": region,
        }
    }


def _region(place: Diagnostic | Related | Edit) -> dict[str, int]:
    start, end = place.location, place.end_location
    return {
        "startLine": start.row,
        "startColumn": start.column,
        "endLine": end.row,
        "endColumn": end.column,
    }
