"""Finds CUDA's tensor types, such as `torch.cuda.FloatTensor`, with their aliases and uses."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from devlint import ir
from devlint.facts import RewriteForm
from devlint.knowledge import factories, names, porting
from devlint.project import bindings
from devlint.project.bindings import Binding
from devlint.project.symbols import Function, Module
from devlint.verdicts.cuda.sites import Site
from devlint.verdicts.tracing import Point, Trace, guards

_CUDA = "torch.cuda."


class Alias(NamedTuple):
    """As in `Tensor = torch.cuda.FloatTensor if use_cuda else torch.FloatTensor`."""

    name: str  # Of the tensor type.
    bindings: list[Binding]
    is_chosen: bool  # On some path it is the CPU's type.
    flag: str | None  # The setting that chooses, if it isn't the machine. None if it is unknown.
    tensor: str = ""  # The one whose `is_cuda` is that setting.


def _spelled(function: Function, register: int) -> str:
    """The qualified name of a tensor type that is written out, as a name or in a string."""
    text = function.constants.get(register)
    if type(text) is not str:
        is_name = isinstance(function.op(register), (ir.Attribute, ir.Global))
        is_alias = is_name and bindings.of(function, register)
        text = bindings.qualified(function, register) if is_name and not is_alias else ""
    return text if text.removeprefix(_CUDA).removeprefix("torch.") in factories.LEGACY else ""


def alias(trace: Trace, function: Function, path: str) -> Alias | None:
    """What a name stands for, if that is one CUDA type, or on some paths its CPU counterpart."""
    own = found = bindings.of_path(function, path)
    seen = {*own}
    while len(found) == 1 and (inner := bindings.of(found[0].function, found[0].value)):
        if not seen.isdisjoint(inner):
            return None
        seen.update(found := inner)
    known = _chosen_among(trace, function, found)
    return known and known._replace(bindings=own)


def _chosen_among(trace: Trace, function: Function, found: list[Binding]) -> Alias | None:
    options = [(each.function, register) for each in found for register in _options(each)]
    types = [_spelled(*each) for each in options]
    short = {name.rpartition(".")[2].replace("Tensor", "") or "Float" for name in types if name}
    cuda = [each for each, name in zip(options, types, strict=True) if name.startswith(_CUDA)]
    if not (cuda and all(types) and len(short) == 1):
        return None
    name, (home, register) = f"{short.pop()}Tensor", cuda[0]
    if len(cuda) == len(options):
        return Alias(name, found, False, "")
    at = register if register >= 0 else next(b.at for b in found if b.value == register)
    point = trace.point(home, at)
    around, tests = [*point.own_guards()], [test for test, _ in guards.gpu_tests(point)]
    if len(tests) != 1 or len(cuda) != 1:
        return Alias(name, found, True, None)
    if guards.asks_for_cuda(trace, home, tests[0]):
        return Alias(name, found, True, "")
    # The setting has to mean the same wherever the alias is used.
    flag, first = home.path(tests[0]), home.path(tests[0]).partition(".")[0]
    is_same = home is function or (not home.index and not function.hides(first))
    is_usable = flag and is_same and home.module is function.module and (tests[0], True) in around
    tensor = guards.asked_tensor(trace, home, tests[0]) if flag.endswith(".is_cuda") else ""
    return Alias(name, found, True, flag if is_usable else None, tensor)


def _options(binding: Binding) -> tuple[int, ...]:
    op = binding.function.op(binding.value)
    return op.results if isinstance(op, ir.Choose) else (binding.value,)


def found_in(trace: Trace) -> Iterator[tuple[Site, Alias | None]]:
    """Each site, with the alias that it defines or goes through."""
    module, naming = trace.module, _naming(trace.module)
    aliases = {each.name for each in _assignments(naming) if any(_cuda_types(each))}
    imported = (name for name in module.mentions if names.may_be_tensor_type(name))
    aliases.update(name for name in imported if _may_be_imported(module, name))
    pending = sorted(aliases)
    for name in pending:
        assigned = _assignments({*naming, *module.mentioning(name)})
        others = {b.name for b in assigned if b.function.path(b.value).rpartition(".")[2] == name}
        pending += sorted(others - aliases)
        aliases |= others
    functions = dict.fromkeys([*naming, *module.mentioning(*aliases)])
    for point in trace.points([*functions]):
        yield from _at(trace, point, aliases)


def _assignments(functions: Iterable[Function]) -> Iterator[Binding]:
    return (Binding(function, at) for function in functions for at in function.assignments)


def _cuda_types(binding: Binding) -> Iterator[tuple[int, str]]:
    """The CUDA types that it may assign, each as a register and a name such as `FloatTensor`."""
    for register in _options(binding):
        if (written := _spelled(binding.function, register)).startswith(_CUDA):
            yield register, written[len(_CUDA) :]


def _naming(module: Module) -> list[Function]:
    """The functions that name a tensor type or an accelerator."""
    named = {n for name in porting.TENSOR_TYPES for n in module.mentions.get(name, ())}
    named.update(n for n, code in enumerate(module.code.functions) if code.names_accelerator)
    return [*map(module.function, sorted(named))]


def _may_be_imported(module: Module, name: str) -> bool:
    """Whether a name such as `Tensor` may come from a file of the project, and not from torch."""
    if entry := module.code.names.get(name):
        return isinstance(entry, ir.Import) and not entry.module.startswith("torch")
    if name != "Tensor":
        return name.endswith("Tensor")
    paths = (path for each in module.mentioning(name) for path in each.code.slots)
    return any(path.endswith(name) and not path.startswith("torch.") for path in paths)


def _at(trace: Trace, point: Point, aliases: set[str]) -> Iterator[tuple[Site, Alias | None]]:
    function, op = point.function, point.op

    def meaning(path: str, written: str) -> tuple[str, Alias | None]:
        known = alias(trace, function, path) if path.rpartition(".")[2] in aliases else None
        is_cuda = written.startswith(_CUDA) and written[len(_CUDA) :] in porting.TENSOR_TYPES
        return known.name if known else written[len(_CUDA) :] * is_cuda, known

    if isinstance(op, (ir.Bind, ir.Store)):
        binding = Binding(function, point.at)
        for register, name in _cuda_types(binding):
            at = point.to(register if register >= 0 else point.at)
            yield Site(at, "alias", name, point.at), alias(trace, function, binding.path)
        name, known = meaning(function.path(binding.value), "")
        if known:  # It is another name for an alias.
            yield Site(point, "alias", name, point.at), alias(trace, function, binding.path)
    elif isinstance(op, ir.Call):
        name, known = meaning(function.callee(op), bindings.qualified(function, point.at))
        if name:
            yield Site(point, "constructor", name), known
        for register in op.given:
            name, known = meaning(function.path(register), _spelled(function, register))
            if name and (site := _as_argument(Site(point, "cast", name, register), known)):
                yield site, known
    elif isinstance(op, ir.Compare):
        for register in (each for each in op.operands if each >= 0):
            if (written := _spelled(function, register)).startswith(_CUDA):
                yield Site(point.to(register), "type test", written[len(_CUDA) :]), None


def _as_argument(site: Site, known: Alias | None) -> Site | None:
    callee = site.function.callee_name(site.point.call)
    if callee == "type" and site.point.call.method:
        return site
    if callee == "set_default_tensor_type":
        return site._replace(form="default type")
    if known or site.inner is None or site.inner < 0:
        return None
    point = site.point.to(site.inner)
    return Site(point, "type test" if callee == "isinstance" else "alias", site.name)


def construction(point: Point) -> RewriteForm | None:
    """How to write a call of a legacy constructor, whose argument may be sizes or data."""
    function, op = point.function, point.call
    if op.keywords:
        return None
    if len(op.arguments) != 1 or op.starred:
        return "sized"
    given, made = point.value(op.arguments[0]), function.op(op.arguments[0])
    last = function.spelling(op.arguments[0]).rpartition(".")[2]
    is_shape = last == "shape" or (last == "size" and isinstance(made, ir.Call))
    if is_shape or (given.kind == "plain" and given.rank == 0):
        return "sized"
    is_literal = isinstance(made, (ir.Sequence, ir.Collect))
    is_list = given.kind == "sequence" and (is_literal or given.data == "list")
    is_array = given.kind == "array" and (given.rank or last not in porting.REDUCTIONS)
    if (is_list or is_array or last == "tolist") and not given.doubtful:
        return "filled"
    return None if given.kind == "tensor" and given.may_be_placed else "copied"
