"""The shipped simulation, which reads devlint's tables, against the judge, which reads torch's."""

import inspect
from collections import defaultdict
from operator import attrgetter

import pytest
import torch
from pretend_gpu import pretend_gpu
from samples import samples
from sampling import seeded_sample
from simulated import simulated
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

pytestmark = pytest.mark.filterwarnings("ignore")

HOMES = ("", "Tensor.", "nn.functional.", "linalg.", "fft.", "special.")
SAMPLES_PER_OPERATION = 2
REFUSED = "refused"
# Where the two differ, and what torch's source says.
_JUDGE_MISPLACES = (
    "The result is made like the first tensor. The judge puts it with any GPU tensor."
)
_JUDGE_REFUSES = "It has the kernel of the out-of-place form, which takes a CPU scalar, but no tag."
_MISSED = "The judge runs torch's own composite, which is right to refuse this 0-dim tensor: "
SETTLED = {
    "index_put": _JUDGE_MISPLACES,
    "ctc_loss": _JUDGE_MISPLACES,
    "copysign": _JUDGE_REFUSES,
    "heaviside": _JUDGE_REFUSES,
    "binary_cross_entropy_with_logits": _MISSED + "`1 - target` is multiplied in place.",
    "soft_margin_loss": _MISSED + "the output is made on the input's device.",
    "gaussian_nll_loss": _MISSED + "the variance gets a dimension.",
    "pinv": _MISSED + "it checks the device of its tolerance.",
    **dict.fromkeys(
        ("linear", "linear_cross_entropy", "multi_head_attention_forward"),
        _MISSED + "with a matrix for input, the bias goes to `addmm`.",
    ),
    "cosine_embedding_loss": "The simulation is wrong: two CPU vectors give a scalar first.",
}


def operations():
    for home in HOMES:
        namespace = attrgetter(home[:-1])(torch) if home else torch
        for name in dir(namespace):
            if name[0] != "_" and inspect.isroutine(getattr(namespace, name)):
                yield f"{home}{name}"


def attempt(name, leaves, structure, devices):
    """The devices of the results, or the error."""
    moved = [
        leaf.detach().to(device, copy=True) if torch.is_tensor(leaf) else leaf
        for leaf, device in zip(leaves, devices, strict=True)
    ]
    arguments, keywords = tree_unflatten(moved, structure)
    try:
        result = attrgetter(name)(torch)(*arguments, **keywords)
    except Exception as error:
        return error
    return [str(each.device) for each in tree_leaves(result) if torch.is_tensor(each)]


def layouts(name):
    """Samples with several tensors: each as it is, and with one of those made 0-dim."""
    seen = defaultdict(int)
    for arguments, keywords in samples(f"torch.{name}"):
        leaves, structure = tree_flatten((arguments, dict(keywords)))
        tensors = {at: leaf for at, leaf in enumerate(leaves) if torch.is_tensor(leaf)}
        if len(tensors) < 2 or "device" in keywords:
            continue
        if any(each.layout != torch.strided or not each.numel() for each in tensors.values()):
            continue
        shape = tuple((at, each.dim() > 0) for at, each in tensors.items())
        seen[shape] += 1
        if seen[shape] <= SAMPLES_PER_OPERATION:
            yield leaves, structure, list(tensors)
            for at in [at for at, each in tensors.items() if each.dim()]:
                scalar = [*leaves[:at], leaves[at].flatten()[0], *leaves[at + 1 :]]
                yield scalar, structure, [at]


def mixes(names):
    """Each tensor in turn is alone on the CPU, on the GPU, and on a second GPU."""
    layouts_on_cpu = [
        (name, *layout)
        for name in names
        for layout in layouts(name)
        if isinstance(attempt(name, *layout[:2], ["cpu"] * len(layout[0])), list)
    ]
    with pretend_gpu():
        return [
            (name, leaves, structure, [odd if at == alone else rest for at in range(len(leaves))])
            for name, leaves, structure, places in layouts_on_cpu
            if isinstance(attempt(name, leaves, structure, ["cuda:0"] * len(leaves)), list)
            for alone in places
            for odd, rest in (("cpu", "cuda:0"), ("cuda:0", "cpu"), ("cuda:1", "cuda:0"))
        ]


def spelled(name, leaves, structure, devices):
    pairs = zip(leaves, devices, strict=True)
    tensors = [
        f"{device}{'' if t.dim() else ' 0-dim'}" for t, device in pairs if torch.is_tensor(t)
    ]
    return f"{name}({', '.join(tensors)})"


def compare(names):
    """How many mixes there are, with a 0-dim tensor, and refused; and the differences by name."""
    trials = mixes(names)
    with pretend_gpu():
        judged = [attempt(*trial) for trial in trials]
    with simulated() as journal:
        shipped = [(attempt(*trial), journal.take()) for trial in trials]
    differences, scalars = defaultdict(list), 0
    for trial, verdict, (result, failures) in zip(trials, judged, shipped, strict=True):
        verdict = REFUSED if isinstance(verdict, Exception) else verdict
        result = REFUSED if failures else result
        scalars += "0-dim" in spelled(*trial)
        if verdict != result:
            name = trial[0].rpartition(".")[2].removesuffix("_")
            differences[name].append(f"{spelled(*trial)}: judged {verdict}, got {result!r}")
    differing = sum(map(len, differences.values()))
    refused = sum(isinstance(each, Exception) for each in judged)
    print(f"{len(trials)} mixes, {scalars} with 0-dim, {refused} refused; {differing} differ")
    for name, lines in differences.items():
        print(f"{name}: {SETTLED.get(name)}", *sorted(set(lines)), sep="\n    ")
    return len(trials), scalars, refused, differences


@pytest.mark.slow
def test_both_refuse_the_same_mixes_and_place_the_other_results_alike():
    tried, scalars, refused, differences = compare(operations())
    assert tried > 3000
    assert min(scalars, refused, tried - refused) > 500
    assert sum(map(len, differences.values())) <= 0.01 * tried
    assert differences.keys() == SETTLED.keys()


def test_both_agree_on_a_sample_of_the_operations():
    tried, scalars, refused, differences = compare(seeded_sample(list(operations()), 100))
    assert min(scalars, refused, tried - refused) > 50
    assert differences.keys() <= SETTLED.keys()
