"""The tables in `knowledge`, against the installed torch and the pretend GPU."""

import inspect
import io
from operator import attrgetter

import lightning
import numpy as np
import pytest
import torch
import torchmetrics
from pretend_gpu import pretend_gpu
from torch import nn
from torch.nn.utils import rnn

from devlint.knowledge import ecosystem, factories, layers
from devlint.knowledge.signatures import SIGNATURES
from devlint.project.roles import library_traits

pytestmark = pytest.mark.filterwarnings("ignore")

FACTORY_ARGUMENTS = {
    **dict.fromkeys(["linspace", "logspace"], (0, 1, 3)),
    **dict.fromkeys(["range", "tril_indices", "triu_indices"], (2, 3)),
    **dict.fromkeys(factories.FROM_DATA, ([1, 2],)),
    "full": ((2,), 1),
    "randint": (5, (2,)),
    "normal": (0, 1, (2,)),
    "empty_strided": ((2,), (1,)),
    "empty_permuted": ((2,), (0,)),
    "from_numpy": (np.ones(2),),
    "frombuffer": (bytearray(8),),
    "sparse_coo_tensor": ([[0]], [1.0], (2,)),
    **{f"sparse_cs{axis}_tensor": ([0, 1], [0], [1.0], (1, 1)) for axis in "rc"},
    **{f"sparse_bs{axis}_tensor": ([0, 1], [0], [[[1.0]]], (1, 1)) for axis in "rc"},
}


@pytest.mark.parametrize("name", sorted(factories.ALL))
def test_factory(name):
    def make(**options):
        options |= {"dtype": torch.float32} if name == "frombuffer" else {}
        return attrgetter(name)(torch)(*FACTORY_ARGUMENTS.get(name, (3,)), **options)

    assert make().is_cpu
    assert make().dim() == factories.FIXED_RANK.get(name, make().dim())
    if name in factories.WITHOUT_DEVICE_ARGUMENT:
        with pytest.raises((TypeError, RuntimeError), match=r"device|keyword"):
            make(device="meta")
    else:
        assert make(device="meta").is_meta
    if name in factories.DEVICE_AT:
        parameters = inspect.signature(attrgetter(name)(torch)).parameters
        assert list(parameters)[factories.DEVICE_AT[name]] == "device"


V, M = torch.full((3,), 0.5), torch.eye(3)


def gradient_arguments(device):
    leaf = torch.ones(3, device=device, requires_grad=True)
    return leaf.sin(), leaf, torch.ones(3, device=device)


# Each gives arguments that work on a device. Those that a signature names come first.
IRREGULAR_ARGUMENTS = {
    "pack_padded_sequence": lambda d: (M.to(d), torch.tensor([3, 2, 1])),
    "pack_sequence": lambda d: ([V.to(d), V.to(d)],),
    "PackedSequence": lambda d: (V.to(d), torch.tensor([2, 1])),
    "pad_packed_sequence": lambda d: (rnn.pack_sequence([V.to(d)]),),
    "pad_sequence": lambda d: ([V.to(d), V.to(d)],),
    "ctc_loss": lambda d: (M.to(d)[:, None], torch.tensor([[1]]), [3], [1]),
    "grad": gradient_arguments,
    "Variable": lambda d: (V.to(d),),
    "annotate": lambda d: (torch.Tensor, V.to(d)),
    "parameters_to_vector": lambda d: ([V.to(d), V.to(d)],),
    "convert_sync_batchnorm": lambda d: (nn.Linear(3, 3).to(d),),
    "compile": lambda d: (nn.Linear(3, 3).to(d),),
    "Size": lambda d: ([2, 3],),
    "save": lambda d: (V, io.BytesIO()),
}
RESULTS = {
    "Tensor": lambda result: result.is_cuda,
    "Reduced": lambda result: result.is_cuda,
    "Kept": lambda result: getattr(result, "weight", result).is_cuda,
    "Gradients": lambda result: all(each.is_cuda for each in result),
    "Packed": lambda result: isinstance(result, rnn.PackedSequence) and result.data.is_cuda,
    "CpuVector": lambda result: result.is_cpu and result.dim() == 1,
    "Shape": lambda result: isinstance(result, torch.Size),
    "Unknown": lambda result: result is None,
}


@pytest.mark.parametrize("name", [name for name in SIGNATURES if name.startswith("torch.")])
def test_irregular_call(name):
    parameters, results = (part.split(", ") for part in SIGNATURES[name].split(" -> "))
    roles = dict(each.partition(": ")[::2] for each in parameters if each)
    shared = [each for each in roles if roles[each] in ("On", "Near")]

    def call(moved=None, to=None):
        arguments = list(IRREGULAR_ARGUMENTS[name.rpartition(".")[2]](gpu))
        if moved:
            index = list(roles).index(moved)
            arguments[index] = arguments[index].to(to)
        function = attrgetter(name.removeprefix("torch."))(torch)
        if len(arguments) == len(roles):  # Then their names can be checked too.
            return function(**dict(zip(roles, arguments, strict=True)))
        return function(*arguments)

    with pretend_gpu() as gpu:
        for kind, each in zip(results, call() if results[1:] else [call()], strict=True):
            assert RESULTS[kind](each), kind
        misplaced = [(each, gpu) for each in roles if roles[each] == "OnCpu"]
        for mistake in misplaced + [(each, "cpu") for each in shared[1:]]:
            with pytest.raises(RuntimeError, match=r"device|CPU"):
                call(*mistake)


@pytest.mark.parametrize("name", sorted(layers.DEVICE_WITNESS))
def test_layer_has_its_witness(name):
    parameters = inspect.signature(getattr(nn, name)).parameters.values()
    needed = sum(p.default is p.empty and p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters)
    layer = getattr(nn, name)(*[2] * (2 if name in layers.RECURRENT else needed))
    assert attrgetter(layers.DEVICE_WITNESS[name])(layer.to("meta")).is_meta


@pytest.mark.parametrize(
    ("name", "made"),
    [
        ("torch.nn.Module", nn.Module),
        ("lightning.LightningModule", lightning.LightningModule),
        ("lightning.LightningDataModule", lightning.LightningDataModule),
        ("torchmetrics.Metric", torchmetrics.MeanMetric),
    ],
)
def test_base_class(name, made):
    assert ("device" in library_traits(name)) == hasattr(made(), "device")
    assert ("module" in library_traits(name)) == isinstance(made(), nn.Module)


def test_lightning_hooks_exist():
    hooks = ecosystem.LIGHTNING_BATCH_HOOKS | ecosystem.LIGHTNING_BUILDING_HOOKS
    assert hooks | ecosystem.LIGHTNING_DATA_HOOKS <= set(dir(lightning.LightningModule))
