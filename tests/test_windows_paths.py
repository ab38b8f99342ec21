"""The path logic, with Windows' own `os.path` in place of this system's."""

import json
import ntpath
from types import SimpleNamespace

import pytest

from devlint import paths, patterns, report
from devlint.cli import options
from devlint.diagnostic import Diagnostic, Location
from devlint.engine import baseline
from devlint.engine.results import Result, Task
from devlint.report import sarif
from devlint.settings import Options, values

ROOT = r"C:\Users\me\[work]"


@pytest.fixture(autouse=True)
def windows(monkeypatch):
    system = SimpleNamespace(path=ntpath, sep="\\", getcwd=lambda: ROOT, fsencode=str.encode)
    for module in (paths, patterns, options, baseline, sarif, values):
        monkeypatch.setattr(module, "os", system)


def finding(path):
    at = Location(1, 1)
    return Diagnostic("DEV001", "", "error", "", path, at, at, fingerprint="f")


@pytest.mark.parametrize(
    "pattern",
    [
        "src/gen",
        r"src\gen",
        ".\\src\\gen\\",
        r"..\[work]\src\gen",
        ROOT + r"\src\gen",
        ROOT.replace("C:", "c:") + r"\src\g*",
        r"**\{gen,out}\*",
        "gen",
    ],
)
def test_exclusion_on_the_command_line(pattern):
    settings = values.Settings(ROOT, extend_exclude=options.parse_patterns([pattern], ""))
    assert settings.excludes(ROOT + r"\src\gen\m.py")
    assert not settings.excludes(ROOT + r"\src\m.py")
    assert not settings.excludes(r"D:\src\gen\m.py")


@pytest.mark.parametrize("folder", [r"D:\data", r"\\server\share\data"])
def test_exclusion_on_another_drive(folder):
    settings = values.Settings(ROOT, extend_exclude=options.parse_patterns([folder + r"\gen"], ""))
    assert settings.excludes(folder + r"\gen\m.py")
    assert not settings.excludes(folder + r"\m.py")


def test_patterns_in_the_settings():
    ignores = (("tests/*", ("DEV001",)),)
    settings = values.Settings(ROOT, exclude=("src/gen",), per_file_ignores=ignores)
    assert settings.excludes(ROOT.lower() + r"\src\gen\m.py")
    assert "DEV001" not in settings.options_for(ROOT + r"\tests\unit\m.py").codes
    assert "DEV001" in settings.options_for(ROOT + r"\src\m.py").codes


@pytest.mark.parametrize(
    ("file", "recorded"),
    [(r"D:\lint\src\m.py", "src/m.py"), (ROOT + r"\m.py", "C:/Users/me/[work]/m.py")],
)
def test_baseline_on_either_drive(project, file, recorded):
    name = r"D:\lint\base.json"  # Here that is one odd name in the working folder.
    result = Result(file, [], unfiltered=[finding(file)])
    baseline.Baseline(name, must_exist=False).record([Task(file, Options(()))], [result], [])
    assert json.loads((project / name).read_text())["findings"][0]["path"] == recorded
    assert baseline.Baseline(name).accepted(file.lower()) == (("DEV001", "f"),)


def test_sarif_locations():
    files = [ROOT + r"\src\m.py", r"D:\a b\m.py", r"\\server\share\m.py"]
    ((text, _),) = sarif.render(report.Report([*map(finding, files)], ROOT))
    (run,) = json.loads(text)["runs"]
    assert run["originalUriBaseIds"]["%SRCROOT%"]["uri"] == "file:///C:/Users/me/%5Bwork%5D/"
    assert [r["locations"][0]["physicalLocation"]["artifactLocation"] for r in run["results"]] == [
        {"uri": "src/m.py", "uriBaseId": "%SRCROOT%"},
        {"uri": "file:///D:/a%20b/m.py"},
        {"uri": "file://server/share/m.py"},
    ]
