"""Runs `torch.cuda`, Accelerate and Fabric, to check what `knowledge` says."""

import lightning
import pytest
import torch
from simulated import simulated

from devlint.knowledge import porting

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
@pytest.mark.parametrize("name", sorted(porting.RAISING))
def test_call_raises_without_cuda(name):
    with pytest.raises((AssertionError, AttributeError, KeyError, RuntimeError)):
        getattr(torch.cuda, name)(*[0] * (name == "set_device"))


def test_accelerate_returns_a_tensor_as_it_is():
    from accelerate import Accelerator

    weight = torch.ones(3)
    assert Accelerator(cpu=True).prepare(weight) is weight


def test_fabric_leaves_the_state_of_an_optimizer():
    with simulated():
        model = torch.nn.Linear(3, 1)
        optimizer = torch.optim.Adagrad(model.parameters())
        lightning.Fabric(accelerator="cuda", devices=1).setup(model, optimizer)
        assert model.weight.device.type == "cuda"
        assert {each["sum"].device.type for each in optimizer.state.values()} == {"cpu"}
