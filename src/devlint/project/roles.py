"""What a class is, and when a function runs, as far as the structure of the code says."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence, Set
from functools import cache, cached_property
from typing import Literal, NamedTuple

from devlint import ir
from devlint.ir.code import Defined, operands
from devlint.knowledge import ecosystem, layers, names, operations, trainers, training, words
from devlint.project.iteration import breadth_first, grouped
from devlint.project.symbols import Class, Function

# model: `forward`, a step or batch hook, or something that they call.
# building: a module's `__init__` and its helpers, when nothing has been moved yet.
# data: datasets and Lightning's data hooks, which belong on the CPU.
Phase = Literal["model", "building", "data", "other"]
_ENTRIES = frozenset({"forward", *ecosystem.LIGHTNING_BATCH_HOOKS})
_LOOKING_UP = words("getattr vars __dict__")
_BY_NAME = words("getattr setattr")
_DYNAMIC = words("device __getattr__ __getattribute__")


class Extensions(NamedTuple):
    """What users have told us about their own framework."""

    module_bases: tuple[str, ...] = ()
    device_methods: tuple[str, ...] = ()


@cache
def library_traits(name: str) -> frozenset[str]:
    """What the tables say about a base class outside the project."""
    package, short = name.partition(".")[0], name.rpartition(".")[2]
    for pattern, traits in ecosystem.BASES.get(package, {}).items():
        if short == pattern or (pattern[0] == "*" and short.endswith(pattern[1:])):
            return words(traits)
    if package in trainers.PACKAGES and short.endswith("Trainer"):
        return words("trainer unknown")
    if name.startswith("torch.nn."):
        return words("module closed")
    return words("" if package in sys.stdlib_module_names or package == "torch" else "unknown")


class Profile:
    """A class with all that it inherits."""

    def __init__(self, known: Class, extensions: Extensions) -> None:
        self.known = known
        self.bases = [profile(base, extensions) for base in known.bases]
        each = [library_traits(name) for name in known.library_bases]
        self.traits = {trait for traits in each for trait in traits} - {"closed"}
        self.is_closed = all("closed" in traits for traits in each)
        family = [ancestor.name for ancestor in known.ancestors]
        family += [name.rpartition(".")[2] for name in known.library_bases]
        if any(name.rpartition(".")[2] in family for name in extensions.module_bases):
            self.traits.add("module")
        self.is_module = "module" in self.traits
        # A map-style dataset needs no base class.
        is_named = any(each.endswith("Dataset") for each in family)
        is_dataset = is_named and known.method("__getitem__")
        self.is_data = "data" in self.traits or bool(is_dataset and not self.is_module)
        if "unknown" in self.traits and not self.is_data and known.module.uses_torch:
            self.is_module = self.is_module or any(map(known.method, _ENTRIES))

    @cached_property
    def moves_itself(self) -> bool:
        """Whether it overrides a method such as `to` or `cuda`."""
        return any(map(self.known.method, layers.MOVING_METHODS))

    @cached_property
    def may_move_anything(self) -> bool:
        """Whether such an override may move more than the attributes that it names."""
        for method in filter(None, map(self.known.method, layers.MOVING_METHODS)):
            is_listed = all(self._is_listed(method, op) for op in method.calls(_BY_NAME))
            is_dynamic = not is_listed or (_LOOKING_UP - _BY_NAME) & {*method.code.mentions}
            calls = method.calls_by_operand.get(-1, ())
            callees = {method.callee(op) for op in calls if -1 in op.arguments}
            passes_self = callees - _BY_NAME - {"super"}
            if is_dynamic or method.code.own_calls or passes_self:
                return True
        return False

    def _is_listed(self, method: Function, lookup: ir.Call) -> bool:
        """Whether the name in `getattr(self, name)` comes from a table that `add_state` fills."""
        tables = (ir.member(method.op(each)) for each in method.sources(lookup.argument(1) or -1))
        writers = (writer for each in tables if each for writer in self.writers(each))
        return any(each.name in layers.REGISTERING_TENSORS for each in writers)

    @cached_property
    def hooks(self) -> dict[Function, list[Function]]:
        """Its own methods that inherited model code passes arguments to, each with that code."""

        def fed(method: Function) -> list[Function]:
            calls = method.calls_by_operand.get(-1, ()) if method.takes_self else ()
            called = (op.method for op in calls if op.callee == -1 and op.given)
            return [*filter(None, map(self.known.method, dict.fromkeys(called)))]

        entries = map(self.known.method, sorted(_ENTRIES) if self.is_module and self.bases else ())
        reached = breadth_first(filter(None, entries), fed)
        calls = ((hook, m) for m in reached if m.owner is not self.known for hook in fed(m))
        return grouped(each for each in calls if each[0].name not in self.building)

    @cached_property
    def named_in_moves(self) -> set[str]:
        """The names that such overrides mention."""
        methods = filter(None, map(self.known.method, layers.MOVING_METHODS))
        return {name for method in methods for name in method.code.mentions}

    @cached_property
    def moved_attributes(self) -> set[str]:
        """Those that a method sends to a device. An empty name stands for the object itself."""
        found = set[str]().union(*(base.moved_attributes for base in self.bases))
        for method in self.known.methods:
            sent = (f"{path}." for path, how in method.code.changes if how in operations.SENDING)
            found.update(method.own_attributes(sent))
        return found

    @cached_property
    def moves_by_computed_name(self) -> bool:
        """Whether a method both looks attributes up by name, and sends things to a device."""
        senders = (each for each in self.known.methods if each.mentions(operations.SENDING))
        is_own = any(map(_looks_up_own, senders))
        return is_own or any(base.moves_by_computed_name for base in self.bases)

    @cached_property
    def used_as_device(self) -> set[str]:
        """The attributes that a method passes as `device=`."""
        methods = self.known.methods
        paths = ((each, path) for each in methods for path in each.device_arguments)
        return {name for m, p in paths if p.count(".") == 1 for name in m.own_attributes([p])}

    @cached_property
    def used_as_tensor(self) -> set[str]:
        """The attributes that a method multiplies as matrices, or gives a tensor's methods."""
        found: set[str] = set()
        for method in self.known.methods:
            paths = (method.path(each) for op in method.code.ops for each in _tensors_in(op))
            found.update(method.own_attributes(path for path in paths if path.count(".") == 1))
        return found

    @cached_property
    def building(self) -> set[str]:
        """The names of the methods that set an instance up."""
        found = set(layers.BUILDING_METHODS).union(*(base.building for base in self.bases))
        if "lightning" in self.traits:
            found |= ecosystem.LIGHTNING_BUILDING_HOOKS

        def helpers(name: str) -> set[str]:
            method = self.known.method(name)
            return set(method.code.own_calls) - found if method and method.takes_self else set()

        return found | {*breadth_first(found & self.known.code.methods.keys(), helpers)}

    @cached_property
    def own_writers(self) -> dict[str, list[Function]]:
        methods = (each for each in self.known.methods if each.code.changes)
        changed = ((each, each.own_attributes(dict(each.code.changes))) for each in methods)
        return grouped((name, each) for each, found in changed for name in dict.fromkeys(found))

    @cached_property
    def _tables(self) -> list[dict[str, list[Function]]]:
        inherited = (table for base in self.bases for table in base._tables)
        return list({id(table): table for table in (self.own_writers, *inherited)}.values())

    def writers(self, name: str) -> list[Function]:
        """The methods that may assign, fill or move the attribute."""
        return [each for table in self._tables if name in table for each in table[name]]

    @cached_property
    def reads(self) -> set[str] | None:
        """The members that its methods look up on `self`, or None if they hand `self` on."""
        found = set[str]()
        for method in self.known.methods:
            users = map(method.op, method.users.get(-1, ()))
            if method.code.closures or not all(map(_is_lookup, users)):
                return None
            found.update(method.own_attributes(method.code.slots))
        inherited = [base.reads for base in self.bases]
        return None if None in inherited else found.union(*filter(None, inherited))

    def is_same_to(self, base: Profile) -> bool:
        """Whether it overrides and assigns nothing that the base's methods read from `self`."""
        below, reads = self, base.reads
        while reads is not None and below is not base and len(below.bases) == 1:
            code = below.known.code
            if not reads.isdisjoint([*code.methods, *code.variables, *below.own_writers]):
                return False
            below = below.bases[0]
        return below is base and self.traits == base.traits

    @cached_property
    def registered(self) -> set[str]:
        """The names of buffers and metric states. An empty name stands for computed ones."""
        found = set[str]().union(*(base.registered for base in self.bases))
        for method in self.known.methods:
            if not layers.REGISTERING_TENSORS.isdisjoint(method.code.own_calls):
                for op in method.calls(layers.REGISTERING_TENSORS):
                    found.add(str(method.constants.get(op.argument(0, "name") or 0, "")))
        return found

    @cached_property
    def has_live_device(self) -> bool:
        """Whether `self.device` follows the object when it is moved."""
        method = self.known.method("device")
        if method is None:
            return "device" in self.traits and not self.writers("device")
        # A property that only returns a stored device is as stale as that device.
        return method.is_property and (
            not _returns_stored(method) or bool(self.known.method("_apply"))
        )

    @cached_property
    def notes_device(self) -> bool:
        """Whether its `device` property gives what its own `to` has stored."""
        method = self.known.method("device")
        is_stored = method and method.is_property and _returns_stored(method)
        return bool(is_stored) and self.moves_itself and not self.has_live_device

    @cached_property
    def lacks_device(self) -> bool:
        """Whether nothing in the class or its bases can give it a `device`."""
        code = self.known.code
        if not self.is_closed or not all(base.lacks_device for base in self.bases):
            return False
        is_decorated = any(name.rpartition(".")[2] != "final" for name in code.decorators)
        if _DYNAMIC & {*code.methods, *code.variables} or is_decorated:
            return False
        return "device" not in self.own_writers and not any(map(_is_dynamic, self.known.methods))


def _returns_stored(method: Function) -> bool:
    last = method.code.ops[-1] if method.code.ops else None
    return isinstance(last, ir.Return) and method.path(last.value).count(".") == 1


def _looks_up_own(method: Function) -> bool:
    """`getattr(self, name)`, `vars(self)` or `self.__dict__`."""
    is_given = any(op.arguments[:1] == (-1,) for op in method.calls(_LOOKING_UP))
    return is_given or "__dict__" in method.own_attributes(method.code.slots)


def _is_lookup(op: ir.Op) -> bool:
    """Whether it has `self` before a dot, and nowhere else."""
    is_stored = isinstance(op, ir.Store) and op.holder == -1
    is_read = ir.base(op) == -1 and bool(ir.member(op))
    return (is_stored or is_read) and operands(op).count(-1) == 1


def _tensors_in(op: ir.Op) -> Sequence[int]:
    """The operands that the spelling of an operation alone shows to be tensors."""
    match op:
        case ir.Operate("MatMult", left, right):
            return left, right
        case ir.Call(method=method) if method in operations.PRODUCTS:
            return op.arguments
        case ir.Call(receiver, method) if method in operations.RESHAPING:
            return [receiver] * (method in operations.ONLY_TENSORS)
    return ()


def _is_dynamic(method: Function) -> bool:
    """Whether it sets attributes by computed names, or asks if there is a `device`."""
    if any(method.calls(words("setattr __setattr__ vars"))):
        return True
    asks = any(method.calls(words("hasattr getattr")))
    has_name = any(value == "device" for _, value in method.code.constants)
    return (asks and has_name) or "__dict__" in method.own_attributes(method.code.slots)


def profile(known: Class, extensions: Extensions) -> Profile:
    found: Profile | None = known.memo.get("profile")
    if found is None:
        found = known.memo["profile"] = Profile(known, extensions)
    return found


def is_entry(function: Function, extensions: Extensions) -> bool:
    """Whether a framework calls this with tensors on the model's device."""
    if function.owner and function.name in ecosystem.METRIC_HOOKS:
        return "metric" in profile(function.owner, extensions).traits
    if function.owner and function.name == trainers.LOSS_HOOK:
        return "trainer" in profile(function.owner, extensions).traits
    is_hook = function.name in _ENTRIES
    return is_hook and function.owner is not None and profile(function.owner, extensions).is_module


def builds(function: Function, extensions: Extensions) -> bool:
    """Whether it is part of setting up its object."""
    return bool(function.owner and function.name in profile(function.owner, extensions).building)


def runs_only_in(function: Function, hooks: Set[str], extensions: Extensions) -> bool:
    """Whether it is one of these Lightning hooks, or a helper that no other set-up code calls."""
    owner = function.owner
    if not (owner and "lightning" in profile(owner, extensions).traits):
        return False

    def helpers(name: str) -> Iterable[str]:
        method = owner.method(name)
        return method.code.own_calls if method else ()

    others = (layers.BUILDING_METHODS | ecosystem.LIGHTNING_BUILDING_HOOKS) - hooks
    is_called = function.name in breadth_first(hooks, helpers)
    return is_called and (
        function.name in hooks or function.name not in breadth_first(others, helpers)
    )


def phase(function: Function, extensions: Extensions) -> Phase:
    module, owner = function.module, function.owner and profile(function.owner, extensions)
    if function.name in ecosystem.LIGHTNING_DATA_HOOKS or (owner and owner.is_data):
        return "data"

    def model_code() -> set[Function]:
        hooks = _ENTRIES | ecosystem.METRIC_HOOKS | {trainers.LOSS_HOOK}
        named = (n for n, code in enumerate(module.code.functions) if code.name in hooks)
        return reachable(each for each in map(module.function, named) if is_entry(each, extensions))

    if owner and function in owner.hooks:
        return "model"
    if function.name != "__init__" and function in module.remember(("model",), model_code):
        return "model"
    return "building" if owner and owner.is_module and function.name in owner.building else "other"


def reachable(starts: Iterable[Function]) -> set[Function]:
    """These functions, and those of their files that they mention, directly or not."""
    return {*breadth_first(starts, _mentioned_by)}


def _mentioned_by(function: Function) -> list[Function]:
    module, outer, slots = function.module, function.outermost, function.code.slots
    named = map(module.code.names.get, module.code.names.keys() & slots)
    defined = [each.index for each in named if isinstance(each, Defined) and not each.is_class]
    found = [*map(module.function, (*function.code.closures, *defined))]
    methods = map(outer.owner.method, outer.own_attributes(slots)) if outer.owner else ()
    return found + [method for method in methods if method and method.module is module]


def is_test_code(function: Function) -> bool:
    """Whether pytest or unittest runs it as a test, or it is in a file of such tests."""
    module, outer = function.module, function.outermost
    if outer.owner and any(base.endswith("TestCase") for base in outer.owner.library_bases):
        return True
    if names.is_test_file(os.path.basename(module.stem)):
        return any(_is_test(each) for each in module.functions())
    return "pytest" in module.packages and _is_test(outer)


def is_test_for_cuda(function: Function) -> bool:
    """Whether it is a test that is named for CUDA or the GPU, or is in a class or file that is."""
    outer, file = function.outermost, os.path.basename(function.module.stem)
    labels = (outer.name, outer.owner.name if outer.owner else "", file)
    return any(map(names.means_gpu, labels)) and is_test_code(function)


def _is_test(function: Function) -> bool:
    owner = function.owner
    is_in_suite = owner is None or "test" in names.split(owner.name.removesuffix("s"))
    return names.is_test(function.name) and is_in_suite


def runs_model(function: Function) -> bool:
    """Whether it trains or evaluates a model."""
    decorators = (each.rpartition(".")[2] for each in function.code.decorators)
    return not training.RUNNING.isdisjoint((*function.code.mentions, *decorators))
