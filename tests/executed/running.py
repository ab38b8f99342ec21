"""Runs a program on the CPU and on two pretend GPUs."""

import ast
import contextlib
import io
import traceback
import warnings

import lightning  # noqa: F401  Imported before the pretend GPU patches torch.
import pyro
import pytest
import pytorch_lightning  # noqa: F401
import torch
from pretend_gpu import pretend_gpu
from pretend_group import pretend_group
from torch.utils._pytree import tree_leaves

DEVICES = ("cpu", "cuda:0", "cuda:1")
_PROGRAM = "<program>"


def machine_with(device):
    return contextlib.nullcontext() if device == "cpu" else pretend_gpu(device.partition(":")[0])


def run(source, driver, device):
    """What it prints and the dtypes and values that the driver gives, or else what it raises."""
    *steps, last = ast.parse(driver or "None").body
    scope = {"__name__": "__main__"}
    tools = {
        "torch": torch,
        "nn": torch.nn,
        "d": device,
        "M": lambda module: module.to(device),
        "R": lambda *shape: torch.rand(*shape, device=device),
        "T": lambda values: torch.tensor(values, device=device),
    }
    torch.default_generator.manual_seed(0)  # `torch.manual_seed` formats the stack three times.
    pyro.clear_param_store()
    machine, out = machine_with(device), io.StringIO()
    try:
        with machine, pretend_group(), contextlib.redirect_stdout(out), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            exec(compile(source, _PROGRAM, "exec"), scope)
            scope = scope | tools
            exec("\n".join(map(ast.unparse, steps)), scope)
            leaves = tree_leaves(eval(ast.unparse(last), scope))
            tensors = [torch.as_tensor(leaf) for leaf in leaves if leaf is not None]
            text = out.getvalue() + " ".join(str(tensor.dtype) for tensor in tensors)
            return text, [number for tensor in tensors for number in tensor.flatten().tolist()]
    except Exception as error:
        return error


def run_everywhere(source, driver, devices=DEVICES):
    return [run(source, driver, device) for device in devices]


def failed(outcome):
    return isinstance(outcome, Exception)


def rows_in_traceback(outcome):
    """Those of the program and not of its driver, outermost first."""
    frames = traceback.extract_tb(outcome.__traceback__) if failed(outcome) else []
    return [each.lineno for each in frames if each.filename == _PROGRAM]


def assert_same(expected, actual):
    assert not failed(expected), expected
    assert not failed(actual), actual
    assert actual[0] == expected[0]
    assert actual[1] == pytest.approx(expected[1], rel=1e-5, abs=1e-5, nan_ok=True)


def assert_unharmed(before, after):
    for was, now in zip(before, after, strict=True):
        if not failed(was):
            assert_same(was, now)
