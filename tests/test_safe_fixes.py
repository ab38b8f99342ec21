"""Each argument for a safe fix, in a program where it holds and in near ones where it doesn't."""

import textwrap

import pytest

from devlint import check_source, fix_source

MODEL = """\
import numpy as np
import torch
from torch import nn
class Model(nn.Module):
    def __init__(self, block, device):
        super().__init__()
        self.block, self.device = block, device
        self.linear = nn.Linear(4, 4)
        self.gru = nn.GRU(4, 4, num_layers=2)
    def forward(self, x, other=None):
{}
"""
PLAIN = "return x + torch.ones(4)"


def program(body, around=""):
    return MODEL.format(textwrap.indent(body, " " * 8)) + around


def grades(source):
    return [each.fix and each.fix.applicability for each in check_source(source)]


@pytest.mark.parametrize(
    ("body", "written"),
    [
        (PLAIN, "ones(4, device=x.device)"),
        ("t = torch.zeros(x.size(0), 4)\nreturn self.linear(x) + t", "4, device=x.device)"),
        ("t = torch.zeros(len(x), 4).scatter_(1, x, 1)\nreturn t", "4, device=x.device)"),
        (
            "h = torch.zeros(2, 3, 4) if other is None else other\nreturn self.gru(x, h)",
            "4, device=",
        ),
        ("return torch.cat([x, torch.rand(2, 4)])", "rand(2, 4).to(x.device)"),
        ("t = torch.ones(4)\nself.block(x)\nreturn x * t", "x * t.to(x.device)"),
        ("t = torch.ones(4)\nif other:\n    x = x * t\nreturn x", "x * t.to(x.device)"),
        ("return x + torch.ones(4).cuda()", "ones(4, device=x.device)"),
        ("return self.linear(x.to(self.device))", "x.to(self.linear.weight.device)"),
        ("return x * torch.arange(4).type_as(x)", "arange(4).to(x)"),
        ("return x * torch.arange(4).type_as(x.type())", "arange(4).to(x)\n"),
        ("return self.gru(x, x.new_ones(2, 5, 4)[:, :3])", "[:, :3].contiguous())"),
        ("h = x.transpose(0, 1)\nh.mul_(2)\nreturn self.gru(x, h)", "gru(x, h.contiguous())"),
        ("return self.linear(x).detach().numpy()", "detach().cpu().numpy()"),
        ("return nn.utils.rnn.pack_padded_sequence(x, (x > 0).sum(1))", "sum(1).cpu())"),
    ],
)
def test_plain_form_is_safe(body, written):
    assert grades(program(body)) == ["safe"]
    fixed = fix_source(program(body))
    assert written in fixed
    assert check_source(fixed) == []


@pytest.mark.parametrize(
    "body",
    [
        "t = torch.ones(4).cuda()\nself.block(x)\nreturn x * t",
        "t = torch.ones(4).cuda()\nself.last = x\nreturn x * t",
        "t = torch.ones(4).cuda()\nif other:\n    return t\nreturn x * t",
        "t = torch.ones(4).cuda()\nfor _ in other:\n    x = x * t\nreturn x, t",
        "t = torch.ones(4)\nwith other:\n    return x * t",
        "try:\n    return x * torch.ones(4)\nexcept ValueError:\n    return x",
        "print(locals())\nreturn x * torch.ones(4)",
        "return np.transpose(self.linear(x).detach())",
        "return self.block(nn.utils.rnn.pack_sequence(x), x.transpose(0, 1))",
    ],
)
def test_what_the_function_does_not_show_is_unsafe(body):
    assert grades(program(body)) == ["unsafe"]


@pytest.mark.parametrize(
    "around",
    [
        "Model(None, 'cpu')(2.0)",
        "nn.Sequential(Model(None, 'cpu'))",
        "def use(model):\n    try:\n        model()\n    except RuntimeError:\n        pass",
        "class Watched(torch.Tensor): pass",
        "torch.ones = torch.zeros",
        "torch.empty(4, device='meta')",
        "torch.fx.symbolic_trace(other)",
    ],
)
def test_project_can_refute_the_argument(around):
    assert grades(program(PLAIN, "Model(None, 'cpu')(torch.ones(4))")) == ["safe"]
    assert grades(program(PLAIN, around)) == ["unsafe"]


@pytest.mark.parametrize(
    "around",
    [
        "def adapt(model): model.linear = Wrapper()",
        "def adapt(model): wrap(model.linear)",
        "def adapt(layer): layer.register_forward_hook(print)",
        "class Lean(Model):\n    def linear(self, x): return x",
    ],
)
def test_layer_that_may_be_reworked_shows_nothing(around):
    body = "return self.linear(torch.ones(4))"
    assert grades(program(body)) == ["safe"]
    assert grades(program(body, around)) == ["unsafe"]


RECORD = """\
from dataclasses import dataclass
from typing import NamedTuple
import torch
{}
def run(device):
    scene = Scene(torch.ones(2, 3))
    scene.points.to(device)
    return torch.nn.Linear(3, 1).to(device)(scene.points)
"""


@pytest.mark.parametrize(
    ("scene", "grade"),
    [
        ("class Scene:\n    def __init__(self, points): self.points = points", "unsafe"),
        ("class Scene(NamedTuple):\n    points: torch.Tensor", None),
        ("@dataclass(frozen=True)\nclass Scene:\n    points: torch.Tensor", None),
    ],
)
def test_discarded_move_is_not_assigned_to_a_field_that_refuses_it(scene, grade):
    assert grades(RECORD.format(scene)) == [grade]


@pytest.mark.parametrize(
    "call",
    [
        "split(x, 2)[0]",
        "array_split(x, 2)[0]",
        "hsplit(x, 2)[0]",
        "nonzero(x)",
        "swapaxes(x, 0, 1)",
        "real(x)",
    ],
)
def test_numpy_function_that_gives_a_tensor_back(call):
    assert check_source(program(f"x = self.linear(x)\nreturn np.{call}")) == []
    [found] = check_source(program(f"x = self.linear(x)\nreturn np.{call}.numpy()"))
    assert "`.numpy()` converts" in found.message
