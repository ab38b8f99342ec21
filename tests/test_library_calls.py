"""What the judge doesn't model. `executed/test_cuda_and_frameworks.py` checks the facts."""

import pytest

from devlint import check_source, fix_source

HEAD = """\
import lightning, torch
from accelerate import Accelerator
from torch.utils.data import DataLoader
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
c = torch.ones(3)
g = torch.ones(3).to(device)
dice = torch.Generator(device=device)
model = torch.nn.Linear(3, 1)
loader = DataLoader(torch.ones(4, 3), 2)
"""
LOOP = "\nfor x in loader:\n    model(x)"
EAGER = "opt = torch.optim.Adagrad(model.parameters())\nmodel, opt = {}(model, opt)\nopt.step()"
ORDER = "def order(source):\n    return torch.randperm(3, generator=source)\norder({})"


def codes(code):
    return [each.code for each in check_source(f"{HEAD}{code}\n")]


# What raises here is as `fixtures/torch/idioms.txt` records it.
@pytest.mark.parametrize(
    ("code", "wrong", "right"),
    [
        ("DEV001", "g.new(c)", "g.new(g)"),
        ("DEV001", "torch.FloatTensor(g)", "torch.FloatTensor(c)"),
        ("DEV011", "g.apply_(abs)", "c.apply_(abs)"),
        ("DEV018", "torch.rand(3, generator=dice)", "torch.rand(3, generator=dice, device=device)"),
        ("DEV018", ORDER.format("dice.manual_seed(0)"), ORDER.format("torch.Generator()")),
    ],
)
def test_call_that_refuses_a_device(code, wrong, right):
    assert (codes(wrong), codes(right)) == ([code], [])


def test_draw_that_is_moved_gets_the_device_of_its_generator():
    source = HEAD + "noise = torch.randn(3, generator=dice).to(device)\n"
    assert fix_source(source) == source
    fixed = source.replace("=dice", "=dice, device=dice.device")
    assert fix_source(source, unsafe_fixes=True) == fixed


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("model = Accelerator().prepare(model)" + LOOP, ["DEV006"]),
        ("loader = Accelerator().prepare(loader)" + LOOP, ["DEV015"]),
        ("model, loader = Accelerator().prepare(model, loader)" + LOOP, []),
        ("model = Accelerator(device_placement=False).prepare(model)" + LOOP, []),
        ("model = Accelerator(cpu=True).prepare(model)" + LOOP, []),
        ("model, c = Accelerator().prepare(model, c)\nmodel(c)", ["DEV001"]),
        ("model = lightning.Fabric().setup(model)" + LOOP, ["DEV006"]),
        ("model = lightning.Fabric().setup(model, move_to_device=False)" + LOOP, []),
        (EAGER.format("lightning.Fabric().setup"), ["DEV020"]),
        (EAGER.format("Accelerator().prepare"), []),
    ],
)
def test_framework_moves_only_what_it_is_given(code, expected):
    assert codes(code) == expected
