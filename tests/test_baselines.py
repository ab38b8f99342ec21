import json
import os
import re

import pytest
from cases import FIXTURES
from support import BUG, FIXED, cli, reported, write

# Users have files like this one, so every release must read it and compute the same fingerprint.
VERSION_1 = """\
{
  "version": 1,
  "findings": [
    {"path": "m.py", "code": "DEV001", "fingerprint": "048fff1f25e3d6c8"}
  ]
}
"""


def new():
    return reported("--baseline", "base.json")


def recorded_paths():
    with open("base.json") as file:
        return [entry["path"] for entry in json.load(file)["findings"]]


def test_format_1(project):
    write({"m.py": BUG})
    assert cli("check", "--write-baseline", "base.json").returncode == 0
    assert (project / "base.json").read_text() == VERSION_1
    assert new() == []


def test_recorded_fingerprints_hold_in_every_kind_of_scope(project):
    """An earlier build wrote this baseline. Never record it again."""
    recorded = (FIXTURES / "baseline_scopes.json").read_text()
    write({"m.py": (FIXTURES / "baseline_scopes.py").read_text(), "base.json": recorded})
    assert len(reported()) == len(recorded_paths())
    assert new() == []


def test_survives_moving_and_reformatting(project):
    moved = BUG.replace("x + torch.ones(4)", "(\n x+torch.ones(4,)  # why\n)")
    write({"base.json": VERSION_1, "m.py": "import os\n\n" + moved.replace("    ", "  ")})
    assert new() == []


def test_new_copy_of_an_old_bug(project):
    again = BUG.replace(
        "        return", "        if x.ndim:\n            return x + torch.ones(4)\n        return"
    )
    write({"base.json": VERSION_1, "m.py": again + BUG.replace("Model", "Other"), "n.py": BUG})
    assert new() == ["m.py:9 DEV001", "m.py:16 DEV001", "n.py:7 DEV001"]


def test_writing_for_some_paths_keeps_the_others(project):
    write({"a/m.py": BUG, "a/gone.py": BUG, "a/broken.py": BUG, "b/m.py": BUG})
    cli("check", "--write-baseline", "base.json")
    os.remove("a/gone.py")
    write({"a/m.py": FIXED, "a/new.py": BUG, "a/broken.py": "def (", "b/m.py": FIXED})
    cli("check", "a", "--write-baseline", "base.json")
    assert recorded_paths() == ["a/broken.py", "a/new.py", "b/m.py"]


def test_as_a_setting_it_holds_in_subfolders_and_for_fixes(project):
    write({"base.json": VERSION_1, "devlint.toml": 'baseline = "base.json"'})
    write({"m.py": BUG, "sub/n.py": FIXED})
    assert cli("fix", "--apply", "..", cwd="sub").returncode == 0
    assert (project / "m.py").read_text() == BUG
    assert reported("--no-baseline") == ["m.py:7 DEV001"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (VERSION_1[:40], "damaged"),
        (VERSION_1.replace("  ]", "<<<<<<< HEAD"), "merge conflict"),
        (VERSION_1.replace('"code"', '"kode"'), "entry 1 needs"),
        (VERSION_1.replace(": 1,", ": 2,"), "upgrade devlint"),
        ("[]", "expected `version`"),
    ],
)
@pytest.mark.parametrize("flag", ["--baseline", "--write-baseline"])
def test_bad_baseline_is_named_and_kept(project, text, cause, flag):
    write({"m.py": BUG, "base.json": text})
    done = cli("check", flag, "base.json")
    assert done.returncode == 2
    assert cause in done.stderr
    assert (project / "base.json").read_text() == text


def test_entries_that_match_nothing_are_counted(project):
    def remark(*arguments):
        done = cli("check", "--baseline", "base.json", "--output-format", "json", *arguments)
        assert done.returncode == bool(json.loads(done.stdout))
        return done.stderr

    write(dict.fromkeys(["a/fixed.py", "a/gone.py", "a/broken.py", "a/same.py", "b/m.py"], BUG))
    cli("check", "--write-baseline", "base.json")
    assert remark() == ""
    os.remove("a/gone.py")
    write({"a/fixed.py": FIXED, "a/broken.py": "def (", "b/m.py": FIXED})
    assert remark().startswith("3 baseline entries no longer match anything.")
    assert remark("a", "--ignore", "DEV000").startswith("2 baseline entries")
    assert remark("b", "--fix").startswith("1 baseline entry no longer matches")
    assert remark("a/same.py") == remark("b", "--select", "DEV002") == remark("--quiet") == ""

    advice = re.search("`(.*)`", remark())[1].split()
    cli("check", "--baseline", "base.json", "--ignore", "DEV000", *advice)
    assert (remark(), recorded_paths()) == ("", ["a/broken.py", "a/same.py"])


UNMOVED = """\
import torch

def predict(x, device):
    model = torch.nn.Linear(4, 1)
    return model(x.to(device))
"""
# Commit 672c204 reported that model as DEV009, and wrote this.
WITH_FORMER_CODE = """\
{"version": 1, "findings": [{"path": "m.py", "code": "DEV009", "fingerprint": "762c83de2aeac15d"}]}
"""


def test_entry_with_a_former_code_still_hides_its_finding(project):
    write({"m.py": UNMOVED, "base.json": WITH_FORMER_CODE})
    assert reported() == ["m.py:4 DEV015"]
    assert new() == []


@pytest.mark.parametrize(
    ("settings", "comment", "is_reported"),
    [
        ('ignore = ["DEV009"]', "", False),
        ('ignore = ["unregistered-module"]', "", False),
        ('per-file-ignores = {"m.py" = ["DEV009"]}', "", False),
        ('select = ["DEV009"]', "", True),
        ('select = ["DEV00"]', "", True),
        ('ignore = ["DEV009"]\nextend-select = ["DEV015"]', "", True),
        ('select = ["DEV009"]\nignore = ["DEV015"]', "", False),
        ('extend-select = ["DEV100"]', "  # noqa: DEV009", False),
        ("", "  # devlint: ignore[unregistered-module]", False),
        ("", "  # noqa: DEV008", True),
    ],
)
def test_former_code_goes_on_covering_a_finding(project, settings, comment, is_reported):
    write({"m.py": UNMOVED.replace("(4, 1)", "(4, 1)" + comment), "devlint.toml": settings})
    assert reported() == ["m.py:4 DEV015"] * is_reported
