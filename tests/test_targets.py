"""An error is something that fails where the project runs."""

import json

import pytest
from support import BUG, cli, findings, notebook, write

from devlint import fix_source

HARD_CODED = BUG.replace("ones(4)", "ones(4).cuda()")
DROPS_INDEX = BUG.replace("ones(4)", "ones(4, device=x.device.type)")
GUARDED = "import torch\nif torch.cuda.is_available():\n    x = torch.ones(4).cuda()\n"
OPTION = "import argparse\nargparse.ArgumentParser().add_argument({})\n"
FOLLOWING = "import torch\ndef ramp(x):\n    return torch.arange(4, device=x.device)\n"


def graded(*args):
    return [(each["code"], each["severity"]) for each in findings(*args)]


@pytest.mark.parametrize(
    ("source", "fails_on"),
    [
        (BUG, ["cuda", "multi-gpu", "mps"]),
        (HARD_CODED, ["cpu", "multi-gpu", "mps"]),
        (DROPS_INDEX, ["multi-gpu"]),
        ("import torch\nx = torch.ones(4).cuda()", ["cpu", "mps"]),
        ('import torch\nx = torch.ones(4).to("mps")', ["cpu", "cuda", "multi-gpu"]),
        ("def f(model, path):\n    model.load_state_dict(torch.load(path))", ["cpu", "mps"]),
        ("def (", []),
    ],
)
def test_each_finding_says_where_it_fails(source, fails_on):
    write({"m.py": "import torch\n" + source})
    for _ in range(2):  # The second time, from the cache.
        assert [each["fails_on"] for each in findings()] == [fails_on]


@pytest.mark.parametrize(
    ("other", "severity"),
    [
        ({}, "warning"),
        ({"t.py": 'import torch\nd = "cuda" if torch.cuda.is_available() else "cpu"'}, "error"),
        ({"t.py": OPTION.format('"--device"')}, "error"),
        ({"t.py": OPTION.format('"--no-cuda", action="store_true"')}, "error"),
        ({"t.py": OPTION.format('"--gpu", type=int')}, "warning"),
        ({"t.py": "def f(x, n):\n    return x.cuda(n)"}, "error"),
        (
            {"t.py": "import torch\ndef f(x, n):\n    torch.cuda.set_device(n); x.cuda(n)"},
            "warning",
        ),
        ({"t.py": "import torch\nhas_mps = torch.backends.mps.is_available()"}, "error"),
        ({"lib/__init__.py": FOLLOWING}, "warning"),
        ({"lib/__init__.py": FOLLOWING, "setup.py": ""}, "error"),
        ({"lib/__init__.py": FOLLOWING, "setup.py": "", "train.py": "import torch"}, "warning"),
    ],
)
def test_inferred_targets_change_a_severity_and_hide_nothing(other, severity):
    write({"lib/model.py": HARD_CODED})
    assert graded("lib/model.py") == [("DEV002", "warning")]
    write(other)
    assert graded("lib/model.py") == [("DEV002", severity)]


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        ("cuda", [("DEV001", "error")]),
        ("cpu", [("DEV002", "error")]),
        ("cpu,cuda", [("DEV001", "error"), ("DEV002", "error")]),
        ("mps", [("DEV001", "error"), ("DEV002", "error"), ("DEV101", "warning")]),
    ],
)
def test_set_targets(targets, expected):
    write({"a.py": BUG, "b.py": HARD_CODED, "c.py": GUARDED})
    assert graded("--targets", targets) == expected
    write({"devlint.toml": f"targets = {json.dumps(targets.split(','))}"})
    assert graded() == expected
    assert graded("--targets", "cuda") == [("DEV001", "error")]


def test_porting_rule_that_mps_turns_on_can_be_ignored():
    write({"c.py": GUARDED})
    assert graded("--targets", "mps", "--ignore", "DEV101") == []


@pytest.mark.parametrize("targets", [["tpu"], ["cuda", "GPU"], []])
def test_bad_targets(targets):
    given = cli("check", "--targets", ",".join(targets))
    write({"devlint.toml": f"targets = {json.dumps(targets)}"})
    for done in (given, cli("check")):
        assert done.returncode == 2
        assert "cpu, cuda, multi-gpu, mps" in done.stderr


def test_summary_says_what_the_counts_mean():
    write({"a.py": BUG, "b.py": HARD_CODED, "c.py": HARD_CODED})
    text = cli("check").stdout
    assert "1 fails on a GPU; 2 tie the code to CUDA.\n" in text
    assert 'set `targets = ["cuda"]`' in text
    assert "= no error: other-machine: " in text
    assert "targets =" not in cli("check", "--targets", "cuda,cpu").stdout


@pytest.mark.parametrize(
    ("last", "severity"),
    [("Model()(torch.ones(4))", "warning"), ("Model().to(device)(rows)", "error"), ("", "error")],
)
def test_notebook_that_runs_a_model_and_names_no_device(last, severity):
    write({"n.ipynb": json.dumps(notebook(BUG, last))})
    assert graded() == [("DEV001", severity)]


def test_stale_device_is_an_error_under_lightning():
    source = """
        import lightning, torch
        class Head(torch.nn.Module):
            def __init__(self, device):
                self.device = device
            def forward(self, x):
                return x + torch.ones(4, device=self.device)
        class Model({}):
            def __init__(self):
                self.head = Head("cpu")
    """
    for base, severity in (("lightning.LightningModule", "error"), ("torch.nn.Module", "warning")):
        write({"m.py": source.format(base)})
        assert graded() == [("DEV004", severity)]


@pytest.mark.parametrize(
    ("definition", "count"),
    [
        ("def needs(test):\n    return skipif(not torch.cuda.is_available())(test)", 0),
        ("needs = pytest.mark.skipif(not torch.cuda.is_available(), reason='')", 0),
        ("def needs(test):\n    return skipif(sys.platform == 'win32')(test)", 1),
    ],
)
def test_skip_decorator_of_the_project(definition, count):
    test = "from marks import needs\n@needs\ndef test_sum(x):\n    assert x.cuda().sum()"
    write({"marks.py": f"import pytest, torch\n{definition}", "test_m.py": test})
    assert len(findings()) == count


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("x + torch.arange(4).type_as(x).long()", "x + torch.arange(4, device=x.device).long()"),
        ("self.fc(x).cuda()", "self.fc(x).to(x.device)"),
    ],
)
def test_fix_goes_to_the_cause(before, after):
    built = "    def __init__(self):\n        self.fc = nn.Linear(4, 4)\n    def forward"
    source = BUG.replace("    def forward", built).replace("x + torch.ones(4)", before)
    assert fix_source(source, unsafe_fixes=True) == source.replace(before, after)


SCRIPT = 'import torch\nfrom lib import model\nif __name__ == "__main__":\n    x.to(device)\n'
HELPER = "import torch\ndef pad(x: torch.Tensor):\n    return x + torch.ones(4)\n"
PACKAGING = {"pyproject.toml": '[project]\nname = "lib"\n'}


@pytest.mark.parametrize(
    ("other", "severity"),
    [
        ({"run.py": SCRIPT}, "warning"),
        ({"run.py": SCRIPT + "    model.Model()"}, "error"),
        ({"run.py": SCRIPT + "def old():\n    model.Model()"}, "warning"),
        ({"run.py": SCRIPT + "    build('lib.model.Model')"}, "error"),
        ({"run.py": SCRIPT + "    Big()\nclass Big(model.Model): ..."}, "error"),
        ({"run.py": SCRIPT + "    a()\ndef a(): b()\ndef b(): a(); model.Model()"}, "error"),
        ({"run.py": SCRIPT + "def a(): b()\ndef b(): a(); model.Model()"}, "warning"),
        ({"run.py": SCRIPT + "@MODELS.register\ndef small(): model.Model()"}, "error"),
        ({"run.py": SCRIPT + "@torch.no_grad()\ndef small(): model.Model()"}, "warning"),
        ({"tools/run.py": SCRIPT, "pyproject.toml": "[tool.devlint]"}, "warning"),
        ({"tools/run.py": SCRIPT, **PACKAGING}, "error"),
    ],
)
def test_error_is_in_code_that_something_leads_to(other, severity):
    write({"lib/__init__.py": "", "lib/model.py": BUG, **other})
    assert graded("lib/model.py") == [("DEV001", severity)]


def test_packaging_that_is_added_later_reaches_the_cache():
    write(
        {"lib/__init__.py": "", "lib/model.py": BUG, "tools/run.py": SCRIPT, "pyproject.toml": ""}
    )
    assert graded("lib/model.py") == [("DEV001", "warning")]
    write(PACKAGING)
    assert graded("lib/model.py") == [("DEV001", "error")]


@pytest.mark.parametrize(
    ("listing", "severity"),
    [
        ({}, "warning"),
        ({"lib/__init__.py": "from lib.ops import pad"}, "error"),
        ({"lib/__init__.py": "from .ops import *"}, "error"),
        ({"lib/ops.py": HELPER + "__all__ = ['pad']"}, "error"),
    ],
)
def test_library_exports_the_functions_that_it_lists(listing, severity):
    write({"lib/__init__.py": "", "lib/ops.py": HELPER, **PACKAGING, **listing})
    assert graded("lib/ops.py") == [("DEV001", severity)]
