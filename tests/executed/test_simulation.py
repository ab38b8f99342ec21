"""What the shipped simulation accepts and refuses, and where it puts results."""

import copy
import io
import pickle
import re
import threading

import numpy as np
import pytest
import test_pretend_gpu as judge
import torch
import torch.nn.functional as F
from simulated import simulated
from support import ROOT
from torch import nn
from torch.nn.utils import rnn
from torch.utils import data

from devlint.simulation.failures import is_unsupported

pytestmark = pytest.mark.filterwarnings("ignore")

LIBRARIES = {"torch": torch, "nn": nn, "F": F, "np": np, "D": torch.distributions}
LIBRARIES |= {"copy": copy, "io": io, "pickle": pickle, **vars(rnn), **vars(data)}
SECTIONS = re.split(r"^\[(.*)\]$", (ROOT / "tests/fixtures/simulated.txt").read_text(), flags=re.M)
PROGRAMS = [
    (line, heading)
    for heading, lines in zip(SECTIONS[1::2], SECTIONS[2::2], strict=True)
    for line in lines.strip().splitlines()
]


def outcome(source, kind="cuda"):
    *statements, last = source.replace("\\n", "\n").split("; ")
    with simulated(kind) as journal:
        names = {"x": torch.rand(2, 3, device=kind), "c": torch.rand(2, 3), "d": kind}
        names |= {"i": torch.tensor([1, 0]), **LIBRARIES}
        try:
            exec("\n".join(statements), names)
            result = eval(last, names)
        except Exception as error:
            if is_unsupported(error):
                return "unsupported"
            raise
        return "refused" if journal.take() else str(getattr(result, "device", result))


@pytest.mark.parametrize(("source", "expected"), PROGRAMS)
def test_program(source, expected):
    assert outcome(source) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("c.to(torch.accelerator.current_accelerator())", "mps:0"),
        (
            "torch.backends.mps.is_available() and x.is_mps and not torch.cuda.is_available()",
            "True",
        ),
        ("x * torch.tensor(2.0, dtype=torch.float64)", "mps:0"),
        ("torch.from_numpy(np.ones(2)).to(d, torch.float32)", "mps:0"),
        ("x.cpu().double()", "cpu"),
        ("x.to('cpu', torch.float64)", "cpu"),
        ("nn.GRU(3, 2, 3).to(d)(x, x.t())[0]", "mps:0"),
        ("torch.from_numpy(np.ones(2)).to(d)", "refused"),
        ("torch.tensor(np.ones(2), device=d)", "refused"),
        ("torch.zeros(2, dtype=torch.float64, device=d)", "refused"),
        ("x.double()", "refused"),
        ("x.sum(dtype=torch.float64)", "refused"),
        ("nn.Linear(1, 1).double().to(d)", "refused"),
        ("c.cuda()", "refused"),
        ("x + c", "refused"),
        ("c.type(x.type())", "refused"),
        ("torch.accelerator.set_device_index(0)", "None"),
        ("torch.accelerator.set_device_index('mps')", "refused"),
        ("torch.accelerator.set_device_index('cuda:0')", "refused"),
        ("torch.cuda.synchronize()", "refused"),
        ("torch.cuda.get_device_name()", "refused"),
        ("torch.cuda.empty_cache()", "None"),
        ("with torch.autocast(d): y = x @ x.T; y.dtype", "torch.float16"),
    ],
)
def test_mps(source, expected):
    assert outcome(source, "mps") == expected


@pytest.mark.parametrize(
    ("source", "where"),
    [(line, "cuda:0") for line in judge.ENDS_ON_GPU.strip().splitlines()]
    + [(line, "cpu") for line in judge.ENDS_ON_CPU.strip().splitlines()]
    + [(line, None) for line in judge.REFUSED.strip().splitlines()],
)
def test_the_judges_programs_end_alike_with_the_cpus_values(source, where):
    torch.manual_seed(0)
    expected = torch.as_tensor(judge.evaluate(source, "cpu"))
    with simulated() as journal:
        torch.manual_seed(0)
        result = judge.evaluate(source, "cuda")
        assert (None if journal.take() else str(getattr(result, "device", None))) == where
    assert torch.equal(torch.as_tensor(result), expected)


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("kind", [nn.RNN, nn.GRU, nn.LSTM])
def test_recurrent_state(kind, packed):
    def messages(state):
        data = rnn.pack_padded_sequence(x, [5, 3]) if packed else x
        layer(data, (state.contiguous(), state) if kind is nn.LSTM else state)
        return [each.message for each in journal.take()]

    with simulated() as journal:
        layer, x, h = kind(3, 4, 2).cuda(), torch.ones(5, 2, 3).cuda(), torch.ones(2, 3, 4)
        assert messages(h.cuda()[:, :2].contiguous()) == []
        assert "on the CPU" in messages(h[:, :2])[0]
        assert "isn't contiguous" in messages(h.cuda()[:, :2])[0]
        with torch.backends.cudnn.flags(enabled=False):
            assert messages(h.cuda()[:, :2]) == []


def test_a_failure_doesnt_spread_to_what_follows():
    with simulated("mps") as journal:
        mixed = torch.ones(2, device="mps") + torch.ones(2)
        doubled = (mixed * mixed).double()
        (doubled * doubled).sum()
        assert len(journal.take()) == 2


def test_a_tensor_of_unknown_place_goes_with_any_other():
    unknown = torch.ones(2)
    with simulated() as journal:
        on_gpu = torch.ones(2, device="cuda")
        following = [torch.ones(2, device=unknown.device), torch.ones(2).to(unknown), unknown * 2]
        for each in (unknown, *following, nn.Linear(2, 2).to(unknown.device).bias.detach()):
            assert (each + on_gpu).is_cuda
            each.numpy()
        assert journal.take() == []


def test_an_object_with_its_own_torch_function_unwraps_itself():
    class Scaled:
        def __init__(self, tensor):
            self.tensor = tensor

        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return cls(func(*(getattr(each, "tensor", each) for each in args)))

    with simulated() as journal:
        on_gpu = torch.ones(2, device="cuda")
        assert torch.add(Scaled(on_gpu), on_gpu).tensor.is_cuda
        assert journal.take() == []
        torch.add(Scaled(torch.ones(2)), on_gpu)
        assert len(journal.take()) == 1


def test_a_mac_program_may_try_cuda():
    with simulated("mps") as journal:
        try:
            name = torch.cuda.get_device_name()
        except AssertionError:
            name = "none"
        assert (name, journal.take()) == ("none", [])


class Pair(torch.Tensor):
    """It wraps its data and a cache, as the index types of graph libraries do."""

    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, inner, cache):
        self = cls._make_wrapper_subclass(cls, inner.shape, device=inner.device)
        self.inner, self.cache = inner, cache
        return self

    def __tensor_flatten__(self):
        return ["inner", "cache"], None

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        parts = (args[0].inner, args[0].cache)
        return Pair(*(func(each, *args[1:], **(kwargs or {})) for each in parts))


def test_a_wrapper_subclass_takes_its_tensors_along():
    with simulated() as journal:
        here = Pair(torch.rand(2), torch.rand(2))
        torch.save(there := here.cuda(), file := io.BytesIO())
        loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
        built = Pair(there.inner, there.cache)[:1]
        for pair in (there, loaded, built):
            assert pair.is_cuda and pair.inner.is_cuda and pair.cache.is_cuda
        for pair in (here, there.cpu()):
            assert pair.is_cpu and pair.inner.is_cpu and pair.cache.is_cpu
        assert journal.take() == []


def test_a_bug_in_a_custom_backward():
    class Faulty(torch.autograd.Function):
        forward = staticmethod(lambda context, x: x * 2)
        backward = staticmethod(lambda context, gradient: gradient * torch.ones(2))

    with simulated() as journal:
        Faulty.apply(torch.ones(2, device="cuda", requires_grad=True)).sum().backward()
        assert len(journal.take()) == 1


def test_an_error_that_the_code_waits_for_is_raised():
    with simulated() as journal:
        on_gpu = torch.ones(2, device="cuda")
        with pytest.raises(RuntimeError, match="same device"):
            on_gpu + torch.ones(2)
        try:
            array = on_gpu.numpy()
        except TypeError:
            array = "fallback"
        assert (array, journal.take()) == ("fallback", [])


def test_a_handler_for_something_else_hides_nothing():
    with simulated() as journal:
        on_gpu = torch.ones(2, device="cuda")
        try:
            on_gpu + torch.ones(2)
            on_gpu.numpy()
        except (RuntimeError, Exception):
            pytest.fail("It was raised")
        try:
            on_gpu.numpy()
        except TypeError:
            raise
        assert len(journal.take()) == 3


@pytest.mark.parametrize(("gpus", "failures"), [(None, 0), (1, 1), (2, 0)])
def test_an_index_is_checked_if_the_count_is_given(gpus, failures):
    with simulated(gpus=gpus) as journal:
        torch.ones(2).cuda(1)
        assert (torch.cuda.device_count(), len(journal.take())) == (gpus or 1, failures)


def test_a_program_can_hide_cuda_from_itself(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    with simulated():
        assert torch.cuda.is_available()
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        assert (torch.cuda.is_available(), torch.cuda.device_count()) == (False, 0)


def test_leaves_nothing_behind():
    homes = (torch, torch.cuda, torch.accelerator, torch.Tensor, torch.serialization)
    homes += (torch.UntypedStorage, torch.autograd.Function, threading.Thread)
    before = [dict(vars(each)) for each in homes]
    with pytest.raises(KeyError), simulated():
        raise KeyError
    assert [dict(vars(each)) for each in homes] == before
    assert not torch.overrides.has_torch_function((torch.ones(1),))
