"""The generated tables, against the installed torch and the pretend GPU."""

import inspect
from operator import attrgetter
from pathlib import Path

import generate_tables
import numpy as np
import pytest
import torch
from pretend_gpu import pretend_gpu
from samples import INDEX, B, M, V, samples
from torch import nn
from torch.utils._pytree import tree_leaves, tree_map_only

from devlint import check_source
from devlint.knowledge import declared, factories, layers, operations
from devlint.knowledge.entries import operation
from devlint.knowledge.signatures import SIGNATURES

pytestmark = pytest.mark.filterwarnings("ignore")

HOMES = ("", ".Tensor", ".nn.functional", ".linalg", ".fft", ".special")
GPU = torch.device("cuda", 0)


def resolve(qualified):
    return attrgetter(qualified.removeprefix("torch."))(torch)


PUBLIC = [
    f"torch{home}.{name}"
    for home in HOMES
    for name in dir(resolve(f"torch{home}") if home else torch)
    if name[0] != "_" and inspect.isroutine(resolve(f"torch{home}.{name}"))
]
ENTRIES = {name: entry for name in PUBLIC if (entry := operation(*name.rsplit(".", 1)))}


def is_several(entry):
    return bool(entry.parameters[1:] or {"+", "*"} & set(entry.parameters[0].marks))


SEVERAL = [name for name in ENTRIES if is_several(ENTRIES[name])]


def tensors_in(tree):
    return [leaf for leaf in tree_leaves(tree) if torch.is_tensor(leaf)]


def test_committed_tables_are_what_the_script_writes():
    assert Path(declared.__file__).read_text("utf-8") == generate_tables.generate(), "make tables"


def test_hand_tables_name_real_operations():
    names = {entry.name for entry in ENTRIES.values()}
    for table in """
        COMPARISONS BOUNDS BROADCASTING JOINING FAMILIES CASTS RANDOM_FILLS CPU_KERNELS SAME_RANK
        RESHAPING SHAPED_AS_OTHER SHAPED_BY_SECOND RESIZING WITH_DIMENSIONS REDUCTIONS SPLITTING
        INDICES_WITH_DIM MORE_ON_REQUEST EVERYDAY AMBIGUOUS
    """.split():
        assert set(getattr(operations, table)) <= names, table


def takes_several_tensors(qualified):
    """By the dispatcher's schemas, the annotations or the samples, and not by the script."""
    function = resolve(qualified)
    if inspect.isfunction(function):
        parameters = inspect.signature(function).parameters.values()
        kinds = [str(p.annotation) for p in parameters if p.name != "out"]
        counts = [
            sum("Tensor" in kind and "Callable" not in kind for kind in kinds)
            + sum(p.name == "self" for p in parameters)
            + sum(
                p.kind is p.VAR_POSITIONAL and p.name in ("tensors", "matrices") for p in parameters
            )
            * 2
        ]
    else:
        schemas = torch._C._jit_get_schemas_for_operator(f"aten::{function.__name__}")
        counts = [
            sum(
                {"Tensor": 1, "Optional[Tensor]": 1, "List[Tensor]": 2}.get(str(each.type), 0)
                for each in schema.arguments
                if not each.is_out
            )
            for schema in schemas
            if torch._C._dispatch_has_kernel(f"{schema.name}.{schema.overload_name}".rstrip("."))
        ]
    return max(counts, default=0) > 1 or any(tensors_in(each)[1:] for each in samples(qualified))


def test_coverage():
    wanted = [name for name in PUBLIC if takes_several_tensors(name)]
    missing = [
        name
        for name in wanted
        if name not in SEVERAL
        and name not in SIGNATURES
        and name.removeprefix("torch.") not in factories.ALL
        and name.rpartition(".")[2].removesuffix("_") not in declared.MIXED_DEVICES
    ]
    print(f"{len(wanted) - len(missing)} of {len(wanted)} are covered, and not {missing}")
    assert len(wanted) > 500
    assert len(missing) <= 0.02 * len(wanted)


def moved(tree, device):
    return tree_map_only(torch.Tensor, lambda tensor: tensor.detach().clone().to(device), tree)


def outcome(name, arguments, keywords):
    try:
        return resolve(name)(*arguments, **keywords)
    except Exception as error:
        return error


@pytest.fixture(scope="module")
def working():
    """For each entry, the samples that run on the pretend GPU, with their results there."""
    given = [(name, sample) for name in ENTRIES for sample in samples(name)]
    found = {name: [] for name in ENTRIES}
    with pretend_gpu():
        for name, sample in given:
            if all(tensor.layout == torch.strided for tensor in tensors_in(sample)):
                result = outcome(name, *moved(sample, GPU))
                found[name] += [] if isinstance(result, Exception) else [(sample, result)]
    return found


def variants(name, sample):
    """Each tensor argument's parameter, its place in the sample, and its last tensor."""
    given = dict(enumerate(sample[0])) | sample[1]
    for parameter in ENTRIES[name].parameters:
        is_variadic = "*" in parameter.marks
        for place in given if is_variadic else [parameter.position, *parameter.names]:
            if tensors := tensors_in(given.get(place)):
                yield parameter, place, tensors[-1]


def with_one_on_cpu(name, sample, place, as_scalar=False):
    """Of a sequence, it is the last tensor that stays behind."""
    arguments, keywords = moved((list(sample[0]), sample[1]), GPU)
    holder = arguments if type(place) is int else keywords
    if not torch.is_tensor(holder[place]):
        holder[place] = list(holder[place])
        holder, place = holder[place], -1
    holder[place] = (holder[place].flatten()[0] if as_scalar else holder[place]).cpu()
    return outcome(name, arguments, keywords)


def by_keyword(name, sample):
    """The sample, with as many of its last positional tensors as possible given by name."""
    arguments, keywords = list(sample[0]), dict(sample[1])
    for parameter in ENTRIES[name].parameters[::-1]:
        is_receiver = parameter.position == 0 and name.startswith("torch.Tensor.")
        if parameter.position == len(arguments) - 1 and not is_receiver:
            if "*" not in parameter.marks and tensors_in(arguments[-1]) and not parameter.names[1:]:
                keywords[parameter.names[0]] = arguments.pop()
    return arguments, keywords


def runs(result):
    return not isinstance(result, Exception)


def test_tensors_must_share_a_device(working):
    trials = {}
    for name in SEVERAL:
        for sample, _ in working[name]:
            tensors = tensors_in(sample)
            # Beside 0-dim tensors alone, many operations read a tensor as a number.
            if all(t.numel() for t in tensors) and sum(t.dim() > 0 for t in tensors) > 1:
                for parameter, place, tensor in variants(name, sample):
                    if tensor.dim():
                        trials.setdefault((name, parameter.names[0]), (parameter, place, sample))
    wrong = []
    with pretend_gpu():
        for (name, key), (parameter, place, sample) in trials.items():
            if runs(with_one_on_cpu(name, sample, place)):
                wrong.append(f"{name} takes {key} on the CPU")
            if not parameter.is_lenient and runs(with_one_on_cpu(name, sample, place, True)):
                wrong.append(f"{name} takes a 0-dim {key}")
            named = by_keyword(name, sample)
            if named[1].keys() != sample[1].keys():
                if not runs(outcome(name, *moved(named, GPU))):
                    wrong.append(f"{name} has other keywords")
                if key in named[1] and runs(with_one_on_cpu(name, named, key)):
                    wrong.append(f"{name} takes {key}= on the CPU")
    executed = {name for name, _ in trials}
    print(f"{len(trials)} parameters of {len(executed)} of {len(SEVERAL)} entries ran")
    assert not wrong
    assert len(executed) > 0.8 * len(SEVERAL)


def test_scalar_samples_agree_with_the_marks(working):
    """Where all shapes suit a 0-dim tensor, only its device can be what is refused."""
    trials = [
        (name, sample, place)
        for name in SEVERAL
        for sample, _ in working[name]
        for parameter, place, tensor in variants(name, sample)
        if tensors_in(sample)[1:] and not parameter.is_lenient and not tensor.dim()
    ]
    assert trials
    with pretend_gpu():
        assert not [trial[::2] for trial in trials if runs(with_one_on_cpu(*trial))]


def has_form(result, form):
    if form in ("Tensor", "Pointwise"):
        return torch.is_tensor(result)
    if form.startswith("Tuple"):
        return isinstance(result, tuple) and len(result) == int(form[5:])
    if form == "List":
        return isinstance(result, tuple | list)
    return form == "Varies" or not tensors_in(result)


def has_rank(entry, sample, result):
    name, given = entry.name, tensors_in(sample)
    ranks = {tensor.dim() for tensor in tensors_in(result)}
    if name in ("unique", "addbmm") and not given[0].dim():
        return True  # The inverse indices, and the result in place, keep the input's shape.
    if entry.result == "Pointwise" or (name in operations.BROADCASTING and given[1:]):
        return ranks == {max(tensor.dim() for tensor in given)}
    if name in operations.SAME_RANK:
        return ranks == {given[0].dim()}
    if name in operations.SHAPED_BY_SECOND:
        return ranks == {given[1].dim()}
    if name in operations.REDUCTIONS and not sample[0][1:] and not sample[1]:
        return ranks == {0}
    has_empty_shape = any(
        type(each) in (tuple, list, torch.Size) and not each for each in sample[0]
    )
    if name in operations.SHAPED_AS_OTHER or has_empty_shape:
        return True
    return 0 not in ranks or name not in operations.RESHAPING | operations.WITH_DIMENSIONS


def test_results_have_their_form_device_and_rank(working):
    wrong, executed = set(), set()
    for name, entry in ENTRIES.items():
        for sample, result in working[name]:
            if sample[1].get("as_tuple") or not tensors_in(sample):
                continue
            executed.add(name)
            if not has_form(result, entry.result):
                wrong.add(f"{name} gives no {entry.result}")
            elif any(tensor.device.type == "cpu" for tensor in tensors_in(result)):
                wrong.add(f"{name} leaves the device")
            elif not has_rank(entry, sample, result):
                wrong.add(f"{name} has another rank")
    print(f"{len(executed)} of {len(ENTRIES)} ran")
    assert not wrong, sorted(wrong)
    assert len(executed) > 0.8 * len(ENTRIES)


MIXED_CALLS = {
    "atleast_1d": lambda g: torch.atleast_1d(g, V),
    "atleast_2d": lambda g: torch.atleast_2d(g, V),
    "atleast_3d": lambda g: torch.atleast_3d(g, V),
    "broadcast_tensors": lambda g: torch.broadcast_tensors(g, V),
    "copy": lambda g: g.copy_(V),
    "ctc_loss": lambda g: torch.ctc_loss(g[None, None], INDEX[None, 1:2], INDEX[1:2], INDEX[1:2]),
    "fill": lambda g: g.fill_(V[0]),
    "index_fill": lambda g: g.index_fill(0, INDEX.to(g.device), V[0]),
    "index_put": lambda g: g.index_put((INDEX,), g),
    "narrow": lambda g: g.narrow(0, INDEX[1], 1),
    "result_type": lambda g: torch.result_type(g, V),
    "tensor_split": lambda g: g.tensor_split(INDEX),
    **{
        name: lambda g, name=name: getattr(g, name)(V)
        for name in ("expand_as", "is_same_size", "reshape_as", "to", "type_as", "view_as")
    },
}


@pytest.mark.parametrize("name", MIXED_CALLS)
def test_mixed_devices_are_accepted(name):
    assert name in declared.MIXED_DEVICES
    with pretend_gpu():
        MIXED_CALLS[name](V.to(GPU))


def findings(*lines):
    head = "import torch\nclass Model(torch.nn.Module):\n    def forward(self, x, other):\n"
    return check_source(head + "".join(f"        {line}\n" for line in lines))


def test_the_analysis_reports_each_entry():
    silent = []
    for name in SEVERAL:
        parameters = ENTRIES[name].parameters
        arguments = ["0"] * (1 + max(each.position or 0 for each in parameters))
        for each in parameters:
            given = "torch.ones(3, 3)" if each is parameters[-1] else "x"
            given = f"[x, {given}]" if "+" in each.marks else given
            if each.position is None:
                arguments.append(f"{each.names[0]}={given}")
            else:
                arguments[each.position] = f"x, {given}" if "*" in each.marks else given
        if name.startswith("torch.Tensor."):
            call = f"x.{name[13:]}({', '.join(arguments[1:])})"
        else:
            call = f"{name}({', '.join(arguments)})"
        if [each.code for each in findings("x = torch.relu(x)", f"return {call}")] != ["DEV001"]:
            silent.append(call)
    assert not silent


def methods_shared_with(*kinds):
    return {name for kind in kinds for name in dir(kind) if f"torch.Tensor.{name}" in ENTRIES}


def test_methods_of_other_types_make_no_tensor():
    doubted = operations.AMBIGUOUS | operations.EVERYDAY
    assert methods_shared_with(str, bytes, list, tuple, dict, set, slice, Path) <= doubted
    # Only an operation on several tensors takes its receiver for one.
    several = {
        name for name in methods_shared_with(np.ndarray) if f"torch.Tensor.{name}" in SEVERAL
    }
    assert several - doubted == {"clip", "dot"}


def build(name, **options):
    sizes = () if name.startswith("Lazy") else (3, 3) if name == "GroupNorm" else (3,)
    return getattr(nn, name)(*sizes, **options)


@pytest.mark.parametrize("name", sorted(layers.STATE_OPTIONS))
def test_state_options(name):
    options = layers.STATE_OPTIONS[name]
    parameters = list(inspect.signature(getattr(nn, name)).parameters.values())
    off = {option: False for _, option, _ in options}
    assert not build(name, **off).state_dict()
    for position, option, default in options:
        assert (parameters[position].name, parameters[position].default) == (option, default)
        assert build(name, **off | {option: True}).state_dict()
    assert (name in layers.STATEFUL) == any(default for _, _, default in options)


def test_stateful_layers_are_those_that_take_a_device():
    classes = {name: each for name, each in vars(nn).items() if inspect.isclass(each)}
    placed = {
        name
        for name, each in classes.items()
        if issubclass(each, nn.Module) and "device" in inspect.signature(each.__init__).parameters
    }
    assert placed - layers.STATEFUL == {f"InstanceNorm{n}d" for n in (1, 2, 3)}
    assert layers.STATEFUL - placed == layers.RECURRENT | {
        "TransformerEncoder",
        "TransformerDecoder",
    }


LOSS_ARGUMENTS = {
    **dict.fromkeys(["CrossEntropyLoss", "NLLLoss", "MultiMarginLoss"], (M, INDEX)),
    **dict.fromkeys(["CosineEmbeddingLoss"], (M, M, V)),
    **dict.fromkeys(["MultiLabelMarginLoss"], (M, M.long())),
}


@pytest.mark.parametrize("name", sorted(layers.LOSSES))
def test_loss(name):
    loss = getattr(nn, name)()
    arguments = LOSS_ARGUMENTS.get(name, (B,) * len(inspect.signature(loss.forward).parameters))
    with pretend_gpu():
        assert loss(*moved(arguments, GPU)).is_cuda
        for at in range(len(arguments)):
            with pytest.raises(RuntimeError, match="device"):
                loss(*moved(arguments[:at], GPU), arguments[at], *moved(arguments[at + 1 :], GPU))
