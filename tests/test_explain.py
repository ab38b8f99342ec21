"""`devlint explain`, and `check --show-excused`."""

import json

import cases
import pytest
from sampling import mostly_slow
from support import BUG, cli, findings, notebook, write

from devlint import check_source, rules
from devlint.engine.explanation import explain
from devlint.settings import Options

HELPERS = """\
import torch
import mystery
def mask(n):
    return torch.ones(n, n).tril()
def load(path):
    return mystery.read(path)
"""
PROGRAM = """\
import torch
from torch import nn
from helpers import load, mask
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.bias = torch.zeros(4)
    def forward(self, x):
        allowed = mask(4)
        return x * allowed + self.bias
def train(loader, make):
    model = Net()
    model.to(device)
    extra = load("a")
    for x, y in loader:
        x = x.to(device)
        out = model(x)
        kept = x.cpu() if make else extra
        if torch.cuda.is_available():
            z = x.cuda()
        print(extra, kept, z, 1 + 2)
"""


def explained(position):
    write({"helpers.py": HELPERS, "m.py": PROGRAM})
    done = cli("explain", position)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def about(expression, text):
    """Its sentence, and the places under it."""
    first, *rest = text[text.index(f"\n`{expression}` ") + 1 :].split("\n")
    steps = rest[: next(n for n, line in enumerate(rest) if not line.startswith(" "))]
    return first.removeprefix(f"`{expression}` "), [
        ":".join(s.split()[0].split(":")[:2]) for s in steps
    ]


@pytest.mark.parametrize(
    ("row", "expression", "where", "places"),
    [
        (11, "allowed", "is on the CPU", ["helpers.py:4"]),
        (11, "self.bias", "is on the CPU", ["m.py:8", "m.py:8"]),
        (11, "x", "is on the device of the caller's `x`", ["m.py:9", "m.py:18"]),
        (9, "self", "is on the module's device", ["m.py:9", "m.py:18"]),
        (14, "device", "is the device that the code chose", ["m.py:4"]),
        (18, "model", "is on the device that the code chose", ["m.py:14", "m.py:4"]),
        (18, "x", "is on the device that the code chose", ["m.py:17"]),
        (17, "x", "is on the CPU", ["m.py:16"]),
        (19, "x.cpu()", "is on the CPU", ["m.py:19"]),
        (22, "z", "is on a GPU that the code names", ["m.py:21"]),
        (22, "extra", "is on an unknown device", ["helpers.py:6"]),
    ],
)
def test_where_a_value_lives_and_what_put_it_there(row, expression, where, places):
    sentence, steps = about(expression, explained(f"m.py:{row}"))
    assert sentence.startswith(where)
    assert steps == places


def test_it_names_what_it_lost_track_of():
    text = explained("m.py:22")
    assert "`mystery.read`" in text
    assert "`1 + 2`" not in text


def test_findings_are_given_at_their_cause_and_where_they_raise():
    assert "error[DEV001]" in explained("m.py:10")
    assert all(f"error[{code}]" in explained("m.py:11") for code in ("DEV001", "DEV008"))
    assert "error[" not in explained("m.py:13")


def test_excused_candidate_comes_with_the_place_that_shows_it():
    text = explained("m.py:21")
    assert "excused[DEV002] gpu-guard: " in text
    assert "m.py:20:12: this shows it" in text


def test_warning_says_why_it_is_no_error():
    write({"m.py": "import torch\ndef error(model, x):\n    return model(x).abs() - torch.ones(4)"})
    assert "it is no error because of guessed-device" in cli("explain", "m.py:3").stdout


def test_plain_warning_says_so_and_other_rules_can_be_added():
    write({"m.py": "import torch\nx = torch.ones(4).cuda()\ntorch.cuda.synchronize()\n"})
    assert "nothing that raises was traced" in cli("explain", "m.py:2").stdout
    assert "DEV101" not in cli("explain", "m.py:3").stdout
    assert "warning[DEV101]" in cli("explain", "m.py:3", "--extend-select", "DEV101").stdout


def test_line_without_values():
    assert explained("m.py:2").endswith("Nothing on this line has a device.\n")


def test_position_can_be_pasted_from_a_report():
    write({"n.ipynb": json.dumps(notebook("%time x = 1", BUG)), "m.py": BUG})
    for line in cli("check", "-q", "--output-format", "concise").stdout.splitlines():
        position = line.partition(" error")[0]
        text = cli("explain", position).stdout
        assert f"`torch.ones(4)` is on the CPU\n    {position} it is made here" in text
    assert position == "n.ipynb:cell 3:7:20:"


def test_settings_apply():
    write({"m.py": BUG, "devlint.toml": 'ignore = ["DEV001"]'})
    assert "DEV001" not in cli("explain", "m.py:7").stdout
    assert "DEV001" in cli("explain", "m.py:7", "--isolated").stdout


def test_file_as_people_save_it():
    write({"m.py": BUG})
    clean = cli("explain", "m.py:7").stdout
    write({"m.py": b"\xef\xbb\xbf" + BUG.replace("\n", "\r\n").encode()})
    assert cli("explain", "m.py:7").stdout == clean


def test_control_characters_stay_text():
    write({"m.py": 'import torch\nx = torch.ones(len("\x1b[2J"))\n'})
    text = cli("explain", "m.py:2").stdout
    assert "\x1b" not in text
    assert '`torch.ones(len("\\x1b[2J"))`' in text


@pytest.mark.parametrize(
    ("position", "cause"),
    [
        ("m.py", "names no line"),
        ("m.py:seven", "names no line"),
        ("m.py:-1", "names no line"),
        ("m.py:0", "no line 0"),
        ("m.py:8", "no line 8, as the file has 7"),
        ("m.py:cell 1:1", "only a notebook has cells"),
        ("missing.py:1", "No such file"),
        (".git:1", "not a regular file"),
        ("broken.py:1", "broken.py:2: Syntax error"),
        ("n.ipynb:1", "within a cell"),
        ("n.ipynb:cell 1:1", "no Python cell 1"),
        ("n.ipynb:cell 2:9", "no line 9, as the cell has 7"),
    ],
)
def test_bad_position(position, cause):
    write({"m.py": BUG, "broken.py": "x = 1\ndef (", "n.ipynb": json.dumps(notebook(BUG))})
    done = cli("explain", position)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr


@pytest.mark.parametrize("case", mostly_slow(cases.FILES, 20), ids=cases.name_of)
def test_every_line_agrees_with_check(case, project):
    path, options = str(project / "m.py"), Options(tuple(rules.catalogue()))
    found = check_source(case.source, path, select=["DEV"])
    for row in range(1, len(case.source.splitlines()) + 1):
        told = explain(path, case.source, options, None, row)
        assert all(each.steps for each in told.values)
        listed = {(each.code, each.location, each.severity) for each in told.findings}
        assert listed >= {(f.code, f.location, f.severity) for f in found if f.location.row == row}


GUARDED = "import torch\nif torch.cuda.is_available():\n    x = torch.ones(4).cuda()\n"


def test_excused_candidates_are_listed_only_on_request_and_fail_nothing():
    write({"m.py": GUARDED})
    for _ in range(2):  # The second time, from the cache.
        assert findings() == []
        done = cli("check", "--show-excused", "--output-format", "concise")
        assert done.returncode == 0
        assert done.stdout.startswith("m.py:3:9: excused[DEV002] gpu-guard: ")
        assert "(m.py:2:4)\n" in done.stdout


def test_excused_candidates_in_json():
    write({"m.py": GUARDED, "bug.py": BUG})
    bug, excused = findings("--show-excused")
    assert (bug["severity"], bug.get("excuse")) == ("error", None)
    assert (excused["severity"], excused["excuse"], excused["fix"]) == (
        "excused",
        "gpu-guard",
        None,
    )
    assert cli("check", "--show-excused").returncode == 1
    assert findings("--show-excused", "--ignore", "DEV002") == [bug]


@pytest.mark.parametrize("other", ["--fix", "--statistics", "--output-format=sarif"])
def test_excused_candidates_are_not_mistaken_for_findings(other):
    assert cli("check", "--show-excused", other).returncode == 2


@pytest.mark.parametrize(
    ("heading", "name"),
    [("if not x.is_cuda:", "cpu-branch"), ("with torch.device(x.device):", "default-device")],
)
def test_factory_that_is_never_traced_has_a_named_excuse(heading, name):
    write({"m.py": BUG.replace("return", f"{heading}\n            return")})
    (excused,) = findings("--show-excused")
    assert (excused["code"], excused["excuse"]) == ("DEV001", name)
    assert excused["related"][0]["location"]["row"] == 7
