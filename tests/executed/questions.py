"""What torch's CUDA build is asked, beyond the idioms that are written by hand."""

import inspect
import warnings
from collections import Counter
from functools import cache
from operator import attrgetter

import asking
import numpy as np
import torch
from recorded import RAISES, UNTOLD, WORKS
from samples import samples
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

HOMES = ("", "Tensor.", "nn.functional.", "linalg.", "fft.", "special.")
SAMPLES_PER_SHAPE = 2
PLAIN = (torch.Tensor, torch.Size, int, float, str, type(None))
# A NumPy function gets the first arguments of each group that it accepts on the CPU.
NUMPY_ARGUMENTS = (
    ("G", "g", "gi", "g, g", "G, 1", "G, 0, 1", "g, 3", "G, (9,)", "[g, g]", "H, 1"),
    ("gs", "gs, gs", "0, gs"),
    ("gi[1]", "gi[1], 2", "0, 1, gi[1]"),
)
# These work on files, print, or change settings.
NOT_ASKED = tuple(
    """save load fromfile fromregex genfromtxt info show_ test set_ setbufsize seterr seed
    printoptions get_""".split()
)


def operations():
    for home in HOMES:
        namespace = attrgetter(home[:-1])(torch) if home else torch
        for name in dir(namespace):
            if name[0] != "_" and inspect.isroutine(getattr(namespace, name)):
                yield f"{home}{name}"


def _shapes(name):
    """Samples with several tensors: each as it is, and with one of those made 0-dim."""
    seen = Counter()
    for arguments, keywords in samples(f"torch.{name}"):
        leaves, structure = tree_flatten((arguments, dict(keywords)))
        tensors = {at: leaf for at, leaf in enumerate(leaves) if torch.is_tensor(leaf)}
        if len(tensors) < 2 or "device" in keywords or any(map(callable, leaves)):
            continue
        if any(each.layout != torch.strided or not each.numel() for each in tensors.values()):
            continue
        shape = tuple((at, each.dim() > 0) for at, each in tensors.items())
        seen[shape] += 1
        if seen[shape] <= SAMPLES_PER_SHAPE:
            yield tree_unflatten(leaves, structure), range(len(tensors))
            for number, (at, each) in enumerate(tensors.items()):
                if each.dim():
                    scalar = [*leaves[:at], each.flatten()[0], *leaves[at + 1 :]]
                    yield tree_unflatten(scalar, structure), [number]


@cache
def numbered_samples(name):
    """Each has the positions of the tensors whose device is to vary."""
    return list(_shapes(name))


def mixes(name):
    """All tensors are on a GPU, and then each is alone on the CPU, that GPU, and a second one."""
    for number, (sample, varied) in enumerate(numbered_samples(name)):
        tensors = list(filter(torch.is_tensor, tree_leaves(sample)))
        if asking.mix(name, sample, "c" * len(tensors)) in (RAISES, UNTOLD):
            continue
        choices = [(0, "gg"), *((at, pair) for at in varied for pair in ("cg", "gc", "hg"))]
        words = (
            "".join(
                (pair.upper() if tensor.dim() else pair)[at != alone]
                for at, tensor in enumerate(tensors)
            )
            for alone, pair in choices
        )
        yield from ((name, number, letters) for letters in dict.fromkeys(words))


@cache
def float_sample(name):
    """The first whose tensors are dense and not empty, and start with a float vector or more."""
    for arguments, keywords in samples(f"torch.{name}"):
        leaves = tree_leaves((arguments, dict(keywords)))
        tensors = list(filter(torch.is_tensor, leaves))
        is_plain = all(each.layout == torch.strided and each.numel() for each in tensors)
        if is_plain and "device" not in keywords and all(isinstance(x, PLAIN) for x in leaves):
            if tensors and tensors[0].dtype == torch.float32 and tensors[0].dim():
                return arguments, dict(keywords)
    return None


def casts(name):
    if sample := float_sample(name):
        floats = sum(torch.is_tensor(t) and t.is_floating_point() for t in tree_leaves(sample))
        words = ["f", "h", "b", "i", "F", "H", *["hf", "fh", "HF", "FH"] * (floats > 1)]
        yield from ((name, word) for word in words)


def numpy_idioms():
    for home in ("np", "np.linalg", "np.random"):
        for name in sorted((module := eval(home)).__all__):
            function = getattr(module, name)
            is_cast = inspect.isclass(function) and issubclass(function, np.number | np.bool_)
            is_function = callable(function) and not inspect.isclass(function)
            if name[0] != "_" and not name.startswith(NOT_ASKED) and (is_cast or is_function):
                for group in NUMPY_ARGUMENTS:
                    calls = (f"{home}.{name}({arguments})" for arguments in group)
                    with warnings.catch_warnings():
                        warnings.simplefilter("ignore")
                        found = next((each for each in calls if asking.idiom(each) == WORKS), None)
                    yield from [found] if found else ()
