"""Write `knowledge/declared.py` from the declarations of the installed torch."""

from __future__ import annotations

import inspect
import re
import textwrap
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

import torch
import undeclared
import yaml
from torch import nn

TARGET = Path(__file__).resolve().parents[1] / "src/devlint/knowledge/declared.py"
NAMESPACES: dict[str, Any] = {
    "torch": torch,
    "torch.Tensor": torch.Tensor,
    "torch.nn.functional": nn.functional,
    "torch.linalg": torch.linalg,
    "torch.fft": torch.fft,
    "torch.special": torch.special,
}
HEADER = '''"""What torch {version} declares. `make tables` writes this file, so don't edit it.

An entry is `names: parameters -> result;`, and stands for the in-place forms too. `-` is a
parameter whose device doesn't matter, and those after `/` can only be given by keyword. The others
must share a device. `|` separates the names that overloads give to one position. Marks follow:

    ?  It may be a 0-dim CPU tensor.    ~  It may be a number.
    =  It may be None.                  ^  It is more often a setting, such as a dimension.
    +  It is a sequence of tensors.     *  It takes the other positional arguments, or a sequence.

The result is a `Tensor`, a `Pointwise` one with the broadcast shape, a tuple (`Tuple2`), a `List`,
a `Python` value, or it `Varies` with the arguments.
"""
'''


class Parameter(NamedTuple):
    name: str
    position: int | None
    is_tensor: bool
    marks: str


class Overload(NamedTuple):
    parameters: list[Parameter]
    result: str


@cache
def native_functions() -> dict[str, list[dict[str, Any]]]:
    text = (files("torchgen") / "packaged/ATen/native/native_functions.yaml").read_text("utf-8")
    found = defaultdict(list)
    for entry in yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        entry["schema"] = torch._C.parse_schema(entry["func"])
        found[entry["schema"].name].append(entry)
    return dict(found)


def is_pointwise(name: str) -> bool:
    manual = getattr(torch, name, None).__doc__ or ""
    alias = re.search(r"Alias for :func:`torch\.([\w.]+)", manual)
    names = [name, name.removeprefix("special_"), alias[1].replace(".", "_") if alias else name]
    entries = [entry for each in names for entry in native_functions().get(each, ())]
    is_tagged = any("pointwise" in entry.get("tags", "") for entry in entries)
    return is_tagged or not undeclared.POINTWISE.isdisjoint(names)


def checks_devices(name: str) -> bool:
    """Whether torchgen wraps its CUDA kernel in a check, which refuses even 0-dim CPU tensors."""
    entries = [
        entry
        for entry in native_functions().get(name, ())
        if sum("Tensor" in str(a.type) for a in entry["schema"].arguments) > 1
        and not any(each.is_out for each in entry["schema"].arguments)
    ]
    return bool(entries) and all(
        entry.get("device_check") != "NoCheck"
        and ("structured_delegate" in entry or re.search(r"\bCUDA", str(entry.get("dispatch"))))
        for entry in entries
    )


def native_overloads(name: str, is_method: bool) -> Iterator[Overload]:
    for entry in native_functions().get(name, ()):
        arguments, returns = entry["schema"].arguments, entry["schema"].returns
        is_bound = ("method" if is_method else "function") in entry.get("variants", "function")
        if not is_bound or any(each.is_out or each.name == "device" for each in arguments):
            continue
        parameters = []
        for at, each in enumerate(sorted(arguments, key=lambda a: is_method and a.name != "self")):
            kind = str(each.type)
            marks = "+" if "List" in kind else "=" if "Optional" in kind else ""
            if "Tensor" not in kind:
                marks = "~" if "number" in kind.lower() else "^"
            spelled = "input" if each.name == "self" else each.name
            position = None if each.kwarg_only else at
            parameters.append(Parameter(spelled, position, "Tensor" in kind, marks))
        yield Overload(parameters, result_form([str(each.type) for each in returns]))


def python_overload(function: Any) -> Overload:
    signature = inspect.signature(function)
    parameters = []
    for at, each in enumerate(signature.parameters.values()):
        kind = str(each.annotation)
        is_tensor = "Tensor" in kind and "Callable" not in kind and each.name != "out"
        is_tensor |= each.annotation is each.empty and each.name in undeclared.TENSOR_NAMES
        marks = "*" if each.kind is each.VAR_POSITIONAL else "+" if "list[" in kind else ""
        marks += "~" if "float" in kind else "=" if "None" in kind or "Optional" in kind else ""
        spelled = "input" if each.name == "self" else each.name
        position = None if each.kind is each.KEYWORD_ONLY else at
        parameters.append(Parameter(spelled, position, is_tensor, marks))
    returned = signature.return_annotation
    if returned is signature.empty:
        return Overload(parameters, "Tensor")
    parts = re.fullmatch(r"tuple\[(.*)\]", str(returned))
    kinds = parts[1].split(", ") if parts else [str(returned)]
    return Overload(parameters, "List" if "..." in kinds else result_form(kinds))


def result_form(kinds: list[str]) -> str:
    if not any("Tensor" in kind for kind in kinds):
        return "Python"
    if not all("Tensor" in kind for kind in kinds):
        return "Varies"
    return f"Tuple{len(kinds)}" if kinds[1:] else "List" if "List" in kinds[0] else "Tensor"


def spell(name: str, rivals: list[Parameter], is_strict: bool) -> str:
    """One position or keyword, from what each overload has there."""
    tensors = [each for each in rivals if each.is_tensor]
    keys = {f"{name}.{each.name}" for each in tensors}
    if not tensors or keys & undeclared.ANY_DEVICE:
        return "-"
    marks = {mark for each in rivals for mark in each.marks}
    if keys & undeclared.TAKES_SCALAR or not is_strict:
        marks.add("?")
    names = sorted({each.name for each in tensors}, key=lambda each: (each != "input", each))
    return "|".join(names) + "".join(sorted(marks))


def declaration(namespace: str, name: str, function: Any) -> str | None:
    base = name.removesuffix("_")
    if given := undeclared.SIGNATURES.get(f"{namespace}.{base}", undeclared.SIGNATURES.get(base)):
        return given
    native = undeclared.ALIASES.get(name, function.__name__.lstrip("_"))
    if inspect.isfunction(function):
        overloads = [python_overload(function)]
    else:
        overloads = list(native_overloads(native, namespace == "torch.Tensor"))
    overloads = [o for o in overloads if any(p.is_tensor for p in o.parameters)]
    if not overloads:
        return None
    positions: dict[int, list[Parameter]] = defaultdict(list)
    keywords: dict[str, list[Parameter]] = defaultdict(list)
    for each in (parameter for overload in overloads for parameter in overload.parameters):
        (keywords[each.name] if each.position is None else positions[each.position]).append(each)
    is_strict = base in undeclared.REFUSES_SCALARS or checks_devices(native)
    spelled = [spell(base, rivals, is_strict) for rivals in positions.values()]
    named = [word for each in keywords.values() if (word := spell(base, each, is_strict)) != "-"]
    text = " ".join([*spelled, "/", *named]) if named else " ".join(spelled).rstrip("- ")
    if re.fullmatch(r"(- )*\w+\??", text):  # A lone tensor has nothing to meet.
        text = text.rstrip("?")
    results = {overload.result for overload in overloads}
    result = undeclared.RESULTS.get(base) or (results.pop() if len(results) == 1 else "Varies")
    if result == "Tensor" and is_pointwise(native.removesuffix("_")):
        result = "Pointwise"
    return f"{text} -> {result}"


def operations(namespace: str) -> dict[str, str]:
    home = NAMESPACES[namespace]
    found = {}
    for name in dir(home):
        is_covered = name.endswith("_") and name[:-1] in found
        if name[0] == "_" or is_covered or f"{namespace}.{name}" in undeclared.NOT_OPERATIONS:
            continue
        function = getattr(home, name)
        if inspect.isroutine(function) and (entry := declaration(namespace, name, function)):
            found[name] = entry
    return found


def seeded_operations() -> set[str]:
    return {
        name.removesuffix("_")
        for name, entries in native_functions().items()
        if name[0] != "_" and any("nondeterministic_seeded" in e.get("tags", "") for e in entries)
    }


def has_state(layer: type[nn.Module], **options: bool) -> bool:
    parameters = inspect.signature(layer.__init__).parameters.values()
    needed = [p.name for p in parameters if p.default is p.empty and "VAR" not in p.kind.name]
    if issubclass(layer, nn.RNNBase) and not needed[1:]:
        needed += ["input_size", "hidden_size"]
    arguments = [undeclared.LAYER_ARGUMENTS.get(each, 4) for each in needed[1:]]
    pooled = {"output_size": 2} if "Fractional" in layer.__name__ else {}
    with torch.device("meta"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        made = layer(*arguments, **pooled, **options)
    return bool([*made.parameters(), *made.buffers()])


def state_options(layer: type[nn.Module]) -> tuple[tuple[int, str, bool], ...]:
    """The arguments that each give state to a layer that has none without them."""
    parameters = enumerate(list(inspect.signature(layer.__init__).parameters.values())[1:])
    flags = [(at, p.name, p.default) for at, p in parameters if isinstance(p.default, bool)]
    off = {name: False for _, name, _ in flags}
    if has_state(layer, **off):
        return ()
    return tuple(flag for flag in flags if has_state(layer, **off | {flag[1]: True}))


def paragraph(text: str, indent: int, hanging: int = 0) -> str:
    first, later = " " * indent, " " * (indent + hanging)
    return textwrap.fill(text, 100, initial_indent=first, subsequent_indent=later) + "\n"


def word_table(name: str, words: Iterable[str]) -> str:
    return f'{name} = words("""\n{paragraph(" ".join(sorted(words)), 4)}""")\n'


def generate() -> str:
    text = HEADER.format(version=torch.__version__.partition("+")[0])
    text += "\nfrom devlint.knowledge import words\n\nOPERATIONS = {\n"
    for namespace in NAMESPACES:
        groups = defaultdict(list)
        for name, entry in operations(namespace).items():
            groups[entry].append(name)
        entries = (paragraph(f"{' '.join(names)}: {e};", 8, 4) for e, names in groups.items())
        text += f'    "{namespace}": """\n{"".join(entries)}    """,\n'
    text += "}\n# Their tensors, or some of them, may be on different devices.\n"
    mixed = undeclared.MIXED_DEVICES | {each.partition(".")[0] for each in undeclared.ANY_DEVICE}
    text += word_table("MIXED_DEVICES", mixed)
    text += word_table("RANDOM", undeclared.RANDOM | seeded_operations()) + "\n"

    names = sorted(set(nn.modules.__all__) - undeclared.NOT_LAYERS)
    layers = {name: getattr(nn, name) for name in names}
    stateful = {name for name in names if has_state(layers[name])}
    losses = {name for name in names if layers[name].__module__.endswith(("loss", "distance"))}
    text += word_table("STATEFUL", stateful)
    text += word_table("LOSSES", losses - stateful - undeclared.MIXED_LOSSES)
    text += "STATE_OPTIONS: dict[str, tuple[tuple[int, str, bool], ...]] = {\n"
    for name in names:
        if options := state_options(layers[name]):
            text += f"    {name!r}: {options},\n".replace("'", '"')
    return text + "}\n"


if __name__ == "__main__":
    TARGET.write_text(generate(), "utf-8")
