"""What findings say: both sides, the line that raises, and nothing that isn't so."""

import os
import pty
import subprocess
import sys
import textwrap

import cases
import pytest
from support import DEVLINT, cli, findings, reported, write

from devlint import check_source

ERRORS = [case for case in cases.SNIPPETS if case.grade.startswith("error")]
LONG_LINE = """\
import torch
def scale_the_activations_of_the_encoder(activations_of_the_encoder: torch.Tensor, width):
    return activations_of_the_encoder.abs().clamp(min=0) * torch.arange(width)
"""


def only(code):
    (found,) = check_source(cases.PRELUDE + textwrap.dedent(code))
    return found


def words_of(found):
    return " ".join([found.message, found.label, found.advice, *(s.message for s in found.related)])


@pytest.mark.parametrize("case", ERRORS, ids=cases.name_of)
def test_error_shows_what_raises_and_names_the_other_side(case):
    for found in check_source(case.source):
        assert any("raises" in text for text in (found.label, *(s.message for s in found.related)))
        assert "another device" not in found.message


def test_long_operand_is_named_by_its_variable():
    (found,) = check_source(LONG_LINE)
    assert found.message.endswith("meets a tensor from `activations_of_the_encoder`")


def test_operation_in_another_file_is_shown_with_the_callers_name():
    write(
        {
            "ops.py": "import torch\ndef join(left, right):\n    return torch.cat([left, right])\n",
            "plots.py": "def show(values):\n    return values.numpy()\n",
            "m.py": """\
                import torch
                from ops import join
                from plots import show
                class Model(torch.nn.Module):
                    def forward(self, x):
                        show(x.abs())
                        return join(x, torch.ones(4))
            """,
        }
    )
    conversion, factory = findings()
    assert factory["message"].endswith("meets a tensor from `x`")
    for found, place in ((conversion, ("plots.py", 2)), (factory, ("ops.py", 3))):
        steps = (each for each in found["related"] if each["message"] == "raises here on a GPU")
        assert [(os.path.basename(s["filename"]), s["location"]["row"]) for s in steps] == [place]


@pytest.mark.parametrize(
    ("line", "when"),
    [
        ("mask = torch.ones(4).cuda()", "on the CPU or on another GPU"),
        ("mask = torch.ones(4).cuda() if x.is_cuda else torch.ones(4)", "on another GPU"),
        ("mask = torch.ones(4, device=x.device.type)", "on another GPU"),
        ("mask = (x > 0).type(torch.cuda.FloatTensor)", "on the CPU"),
    ],
)
def test_no_crash_is_claimed_that_cannot_happen(line, when):
    found = only(f"def gate(x: torch.Tensor):\n    {line}\n    return x * mask\n")
    assert found.related[0].message == f"raises here {when}"


@pytest.mark.parametrize(
    "code",
    [
        """
        def copy(x: torch.Tensor) -> torch.Tensor:
            out = torch.zeros(4)
            out[:2] = x
            return out
        """,
        "def send(x):\n    return x.cuda()\n",
        """
        class Meter:
            def __init__(self):
                self.total = torch.zeros(4)
            def update(self, x: torch.Tensor):
                self.total += x
        """,
    ],
)
def test_plain_code_hears_of_no_model(code):
    assert not any(word in words_of(only(code)) for word in ("model", "buffer", "parameter"))


def test_helper_with_its_own_finding_is_not_reported_again_at_its_callers():
    write(
        {
            "util.py": """\
                import torch
                def pair(x: torch.Tensor):
                    ramp = torch.arange(4)
                    return x * ramp, ramp
            """,
            "m.py": """\
                import torch
                from util import pair
                class Model(torch.nn.Module):
                    def forward(self, x):
                        return x + pair(x)[1]
            """,
        }
    )
    assert reported() == ["util.py:3 DEV001"]


def test_device_captured_on_two_branches_is_one_finding():
    found = only("""
        class Model(nn.Module):
            def __init__(self, device=None):
                super().__init__()
                if device is None:
                    self.device = torch.device("cpu")
                else:
                    self.device = device
            def forward(self, x):
                return x + torch.ones(4, device=self.device)
    """)
    assert found.code == "DEV004"


def test_label_that_does_not_fit_goes_below_its_marks():
    write({"m.py": LONG_LINE})
    lines = cli("check").stdout.splitlines()
    labelled = [line for line in lines if line.endswith(("created on the CPU", "here on a GPU"))]
    assert len(labelled) == 2
    assert all(len(line) <= 80 for line in labelled)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_terminal_gets_the_message_broken_between_words():
    write({"m.py": LONG_LINE})
    ours, theirs = pty.openpty()
    environment = os.environ | {"COLUMNS": "80", "NO_COLOR": "1"}
    subprocess.run([DEVLINT, "check"], stdout=theirs, env=environment, check=False)
    os.close(theirs)
    with os.fdopen(ours, "rb", buffering=0) as terminal:
        first, second, *_ = terminal.read(4096).decode().splitlines()
    assert first.endswith("meets a tensor from")
    assert second.strip() == "`activations_of_the_encoder`"


@pytest.mark.parametrize("name", ["Net", "_Net"])
def test_a_class_builds_its_model(name):
    source = f"""{cases.PRELUDE}
class {name}(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 2)
    def forward(self, x):
        return self.layer(x)
def predict(x, device):
    return {name}()(x.to(device))
"""
    (found,) = check_source(source)
    assert found.message.startswith(f"`{name}` is built on the CPU")
