"""Moving a module calls `_apply` on its children, and never their own `to` or `cuda`."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import ir
from devlint.knowledge import layers
from devlint.project import constructions, roles
from devlint.project.imports import Project
from devlint.project.symbols import Class, Function


def skips_override(project: Project, known: Class, extensions: roles.Extensions) -> bool:
    """Whether it is the child of a module that doesn't pass its own moves on to it."""
    profile = roles.profile(known, extensions)
    if known.method("_apply") or not profile.is_module or "" in profile.moved_attributes:
        return False
    for method, name in _holders(project, known):
        parent = method.owner and roles.profile(method.owner, extensions)
        if parent and parent.is_module and not parent.may_move_anything:
            named = parent.named_in_moves | parent.moved_attributes
            if name not in named and layers.MODULE_ITERATORS.isdisjoint(named):
                return True
    return False


def _holders(project: Project, known: Class) -> Iterator[tuple[Function, str]]:
    """The methods that show an instance in an attribute, with the attribute's name."""
    for module in project.users(known):
        for function, at, _ in constructions.calls(module).get(known, ()):
            if isinstance(store := function.consumer(at), ir.Store) and store.holder == -1:
                yield function, store.name
    # `self.arm.reach()`, where no other class of the file has a `reach`.
    others = {name for c in known.module.classes() if c is not known for name in c.code.methods}
    own = known.code.methods.keys() - others - layers.OVERRIDABLE - layers.BUILDING_METHODS
    for function in known.module.mentioning(*own):
        for op in function.calls(frozenset(own)):
            path = function.path(op.callee)
            if path.count(".") == 1 and function.owner is not known:
                yield from ((function, name) for name in function.own_attributes([path]))
