"""Names, paths, imports and unrelated code around a faulty program take none of its findings."""

import ast
import os
import re
from typing import NamedTuple

import cases
import pytest
from support import write

from devlint import check_paths

SLOW = pytest.mark.slow
FAULTY = [each for each in cases.FILES if each.expected]
SELF_MOVING = """\
import torch

class Scaler(torch.nn.Module):
    def forward(self, x):
        return x.to(self.weight.device) * self.weight
"""
PLACING = """\
import torch

class Rows(torch.utils.data.Dataset):
    def __getitem__(self, index):
        return torch.ones(4).to(self.device)
"""
EXPORT = "def export_other(other, sample):\n    import torch\n    torch.jit.trace(other, sample)\n"
OTHER_FILES = {
    "agent.py": "def observe(env, device):\n    return env.state.to(device)\n",
    "engine.py": "def place(model, device):\n    model.device = device\n",
    "launch.py": "import multiprocessing\nmultiprocessing.set_start_method('fork')\n",
    "scaler.py": SELF_MOVING,
    "prefetch.py": PLACING,
    "tools/export.py": EXPORT,
    "tests/test_other.py": "def test_nothing():\n    assert [] == []\n",
}


class Bystander(NamedTuple):
    path: str = "model.py"
    appended: str = ""
    class_suffix: str = ""
    others: bool = False


BYSTANDERS = {
    "mock": Bystander(appended="from unittest import mock"),
    "pytest": Bystander(appended="import pytest\ndef test_nothing():\n    pass"),
    "other frameworks": Bystander(appended="import jax, tensorflow, paddle"),
    "placing libraries": Bystander(appended="import accelerate, deepspeed, lightning_fabric"),
    "unused import": Bystander(appended="import prefetch, scaler", others=True),
    "other files": Bystander(others=True),
    "uncalled export": Bystander(appended=EXPORT),
    "uncalled default": Bystander(
        appended="def on_gpu(where):\n    import torch\n    torch.set_default_device(where)"
    ),
    "uncalled selection": Bystander(
        appended="def select(rank):\n    import torch\n    torch.cuda.set_device(rank)"
    ),
    **{
        path: Bystander(path=path)
        for path in "data_parallel.py datasets/plot.py tests/models.py test_model.py".split()
    },
    **{
        suffix: Bystander(class_suffix=suffix)
        for suffix in "FeatureExtractor Tokenizer Collator Dataset Transform".split()
    },
}
QUICK = ["mock", "other files", "datasets/plot.py", "FeatureExtractor"]


def surrounded(source, bystander):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ClassDef):
            source = re.sub(rf"\b{node.name}\b", node.name + bystander.class_suffix, source)
    return f"{source}\n{bystander.appended}\n"


def findings(bystander, top):
    """Each case is a project of its own."""
    for number, case in enumerate(FAULTY):
        files = {"pyproject.toml": "", bystander.path: surrounded(case.source, bystander)}
        files |= OTHER_FILES if bystander.others else {}
        write({f"{top}/{number}/{path}": text for path, text in files.items()})
    places = ((os.path.relpath(d.filename, top).split(os.sep, 1), d) for d in check_paths(top))
    return {
        (FAULTY[int(number)].name, each.location.row, each.code)
        for (number, path), each in places
        if path == os.path.normpath(bystander.path)
    }


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=SLOW) for name in BYSTANDERS]
)
def test_no_finding_is_lost(project, name):
    alone = findings(Bystander(), "alone")
    assert len(alone) >= len(FAULTY)
    assert alone - findings(BYSTANDERS[name], "surrounded") == set()
