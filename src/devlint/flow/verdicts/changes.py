"""What subclasses and users of a class do to its attributes, methods and layers."""

from __future__ import annotations

from collections.abc import Iterator

from devlint.flow.summary import Does, Summary
from devlint.flow.values import UNKNOWN, Value, leaves
from devlint.flow.verdicts.evidence import Evidence
from devlint.knowledge import ecosystem, layers, names, operations
from devlint.project import callers, roles, usage
from devlint.project.symbols import Class, Function, Module, Variable

_RUNNING = sorted(ecosystem.MODEL_METHODS)


class Changes:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.project, self.solver = evidence, evidence.project, evidence.solver
        self._set: dict[tuple[Class, str], bool] = {}
        self._imitated: dict[tuple[Function, int], bool] = {}
        self._split: dict[Class, bool] = {}

    def _profile(self, known: Class) -> roles.Profile:
        return roles.profile(known, self.solver.extensions)

    def _assignments(self, known: Class, *name: str) -> Iterator[tuple[Module, Does]]:
        for module in self.project.users(known, *name):
            for _, event in self.evidence.effects(callers.setters(module, *name), "assigned"):
                yield module, event

    def is_set_from_outside(self, known: Class, name: str) -> bool:
        """Whether a user of the class assigns the attribute to what may be an instance."""
        if (known, name) not in self._set:
            self._set[known, name] = any(
                _may_set(event, known, name, is_near=module is known.module)
                for module, event in self._assignments(known, name)
            )
        return self._set[known, name]

    def _is_set_by_computed_name(self, known: Class) -> bool:
        for _, event in self._assignments(known):
            holder = event.operand.value
            given = self.evidence.given(holder.alias) if holder.alias and not event.other else ()
            classes = (each.data for each in (holder, *given) if type(each.data) is Class)
            if not event.other and any(known in each.ancestors for each in classes):
                return True
        return False

    def never_gets_device(self, known: Class) -> bool:
        family = map(self._profile, (known, *self._subclasses(known)))
        is_lacking = all(each.lacks_device for each in family)
        if not is_lacking or self.is_set_from_outside(known, "device"):
            return False
        modules = (known.module, *self.project.holding(known.module, ["device"]))
        return not any(map(_gives_models_a_device, modules))

    def _subclasses(self, known: Class) -> Iterator[Class]:
        classes = (each for module in self.project.users(known) for each in module.classes())
        return (each for each in classes if known in each.ancestors[1:])

    def replacements(self, known: Class, name: str) -> Iterator[Value]:
        """What subclasses and users put in place of one of the class's attributes or methods."""
        for each in self._subclasses(known):
            writers = self._profile(each).own_writers.get(name, ())
            yield from (self.solver.summary(w).stores.get(name, UNKNOWN) for w in writers)
            if each.method(name) is not known.method(name) or name in each.code.variables:
                yield UNKNOWN
        if self.is_set_from_outside(known, name) or self._is_set_by_computed_name(known):
            yield UNKNOWN

    def may_override(self, module: Module, value: Value, method: str) -> bool:
        """Whether the value may be an object of the project's with a method of this name."""
        if type(value.data) is Class:
            return value.data.method(method) is not None
        classes = usage.classes_defining(self.project, module, method)
        return value.kind == "unknown" and any(classes)

    def may_be_imitated(self, function: Function, slot: int) -> bool:
        """Whether a class without a `device` has all the methods that are called on a variable."""
        if (function, slot) not in self._imitated:
            self._imitated[function, slot] = self._has_imitation(function, slot)
        return self._imitated[function, slot]

    def _has_imitation(self, function: Function, slot: int) -> bool:
        uses = function.calls_by_operand.get(slot) if slot else None
        if not uses or any(op[1] != slot or not op[2] for op in uses):
            return False
        methods = dict.fromkeys(op[2] for op in uses)
        for known in usage.classes_defining(self.project, function.module, uses[0][2]):
            if all(map(known.method, methods)) and not self._may_have_device(known):
                if any(map(known.method, operations.ARITHMETIC_METHODS)):
                    return True
        return False

    def _may_have_device(self, known: Class) -> bool:
        profile, declared = self._profile(known), (each.code.variables for each in known.ancestors)
        is_defined = (
            known.method("device") or known.method("__getattr__") or profile.writers("device")
        )
        return (
            bool(is_defined) or not profile.is_closed or any("device" in each for each in declared)
        )

    def feed_themselves(self, module: Module) -> bool:
        """Whether the project has models that move their own inputs, as an unknown one then may."""

        def has_one(each: Module) -> bool:
            models = (known for known in each.classes() if self._profile(known).is_module)
            methods = [
                method for known in models for method in known.methods if method.name in _RUNNING
            ]
            return any(_moves_input(*move) for move in self.evidence.effects(methods, "moved"))

        others = self.project.holding(module, [f"def+{name} device" for name in _RUNNING])
        return has_one(module) or self.project.remember(
            module, "feed", lambda: any(map(has_one, others))
        )

    def is_moved_by_users(self, maker: Function, name: str) -> bool:
        """Whether another file may send an attribute, or a global, that this sets to a device."""
        home, owner = maker.module, maker.owner
        for module in (each for each in self.project.holding(home, [name]) if each is not home):
            for function in module.mentioning(name):
                is_sending = not operations.SENDING.isdisjoint(function.code.mentions)
                if is_sending and _may_read(function, name, owner or home):
                    return True
        return False

    def _using(self, known: Class) -> Iterator[Function]:
        return (each for module in self.project.users(known) for each in module.functions())

    def moves_parts_of(self, known: Class) -> bool:
        """Whether any code sends one of its layers to a device by itself."""
        if known not in self._split:
            changes = (change for each in self._using(known) for change in each.code.changes)
            moved = {
                path.rpartition(".")[2]
                for path, how in changes
                if "." in path and how in operations.MOVES
            }
            stored = (
                self.solver.summary(w).stores.get(n, UNKNOWN)
                for n in sorted(moved)
                for w in self._profile(known).writers(n)
            )
            self._split[known] = any(each.kind == "module" for each in stored)
        return self._split[known]

    def reaches_into(self, known: Class, layer: str) -> bool:
        """Whether any code names the layer in a string, or takes some module apart."""
        for function in self._using(known):
            if layer in function.constants.values():
                return True
            for path, _ in function.code.changes:
                holder, _, last = path.rpartition(".")
                is_own = function.own_attributes([path]) == [last]
                if holder and last in layers.INTERNALS and not is_own:
                    return True
        return False


def _gives_models_a_device(module: Module) -> bool:
    """Whether it assigns `model.device`, as a trainer may for models that it never imports."""
    changes = (change for code in module.code.functions for change in code.changes)
    parts = (path.rpartition(".") for path, how in changes if how == "=")
    return any(name == "device" and names.is_model(holder) for holder, _, name in parts)


def _moves_input(summary: Summary, move: Does) -> bool:
    """Whether it sends its first argument, or a part of it, to where the model is."""
    given = move.operand.value.alias
    is_first = given and given.function is summary.function and given.parameter == 1
    return bool(is_first and move.other and move.other.has_basis("owner", "chosen"))


def _may_set(event: Does, known: Class, name: str, is_near: bool) -> bool:
    holder = event.operand.value
    if event.other not in (name, None) or not holder.items:
        return False
    parts = leaves(holder.items[0])
    is_placed = any(part.may_be_placed or part == UNKNOWN for part in parts)
    if type(holder.data) is Class:  # A computed name counts only if it may be given a moved value.
        return known in holder.data.ancestors and (is_placed or bool(event.other))
    return is_near and holder.data is None and bool(event.other) and is_placed


def _may_read(function: Function, name: str, holder: Class | Module) -> bool:
    """Whether what it calls by this name may be the class's attribute, or the module's global."""
    paths = [path for path in function.code.slots if path.rpartition(".")[2] == name]
    if isinstance(holder, Module):
        return any(function.module.resolve(each) == Variable(holder, name) for each in paths)
    user = function.outermost.owner
    is_related = user and (holder in user.ancestors or user in holder.ancestors)
    paths = [each for each in paths if is_related or function.own_attributes([each]) != [name]]
    return any("." in each for each in paths)
