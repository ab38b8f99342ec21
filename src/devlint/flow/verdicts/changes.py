"""What subclasses and users of a class do to its attributes."""

from __future__ import annotations

from collections.abc import Iterator

from devlint.flow.summary import Does, Summary
from devlint.flow.values import UNKNOWN, leaves
from devlint.flow.verdicts.evidence import Evidence
from devlint.knowledge import ecosystem, names, operations
from devlint.project import callers, roles
from devlint.project.symbols import Class, Function, Module, Variable

_RUNNING = sorted(ecosystem.MODEL_METHODS)


class Changes:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.project, self.solver = evidence, evidence.project, evidence.solver
        self._set: dict[tuple[Class, str], bool] = {}
        self._assigned: dict[tuple[Module, str], dict[Class | None, list[Does]]] = {}

    def _profile(self, known: Class) -> roles.Profile:
        return roles.profile(known, self.solver.extensions)

    def is_set_from_outside(self, known: Class, name: str) -> bool:
        """Whether a user of the class assigns the attribute to what may be an instance."""
        if (known, name) not in self._set:
            self._set[known, name] = any(
                _may_set(event, known, name, is_near=module is known.module)
                for module in self.project.users(known, name)
                for holder in (known, None)
                for event in self._assignments(module, name).get(holder, ())
            )
        return self._set[known, name]

    def _assignments(self, module: Module, name: str) -> dict[Class | None, list[Does]]:
        """By the classes of what they assign to, or None if that is unknown."""
        if (module, name) not in self._assigned:
            found = self._assigned[module, name] = {}
            for _, event in self.evidence.effects(callers.setters(module, name), "assigned"):
                known = event.operand.value.data
                for each in known.ancestors if type(known) is Class else [None]:
                    found.setdefault(each, []).append(event)
        return self._assigned[module, name]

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
