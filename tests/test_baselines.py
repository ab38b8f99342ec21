import json
import os
import re
import shutil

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


@pytest.fixture(params=["672c204", "73d5c3b"])
def stored(request, project):
    """A baseline that this commit wrote with all its rules. Never record it again.

    The first gave the unmoved model in `models.py` the code DEV009, and had no DEV101.
    """
    shutil.copytree(FIXTURES / "baselines", project, dirs_exist_ok=True)
    shutil.copy(f"{request.param}.json", "base.json")
    write({"devlint.toml": 'select = ["ALL"]'})


def unmatched(*arguments):
    return cli("check", "--baseline", "base.json", *arguments).stderr


def test_stored_baseline_hides_all_that_it_hid(stored):
    assert len(reported()) - len(new()) == len(recorded_paths())
    assert unmatched() == ""
    assert "models.py:15 DEV015" in set(reported()) - set(new())


@pytest.mark.parametrize("part", ["DEV002", "DEV009", "DEV015", "DEV101", "models.py", "cuda.py"])
def test_stored_baseline_survives_rewriting_a_part(stored, part):
    arguments = ["--select", part] if part.startswith("DEV") else [part]
    others = [each for each in new() if part not in each]
    assert unmatched(*arguments) == ""
    cli("check", *arguments, "--write-baseline", "base.json")
    assert (new(), unmatched()) == (others, "")


def test_stored_entry_of_a_fixed_finding_is_counted_and_dropped(project, stored):
    models = project / "models.py"
    models.write_text(models.read_text().replace("(4, 1)", "(4, 1).to(device)"))
    assert unmatched().startswith("1 baseline entry no longer matches")
    cli("check", "--write-baseline", "base.json")
    assert recorded_paths().count("models.py") == 1
