"""Layers that a module keeps in a plain container, or builds while it runs."""

from __future__ import annotations

from collections.abc import Iterator

from devlint import facts, ir
from devlint.facts import Verdict
from devlint.flow.summary import Summary
from devlint.flow.values import UNBOUND, Origin, Value, leaves
from devlint.verdicts.checks.dev015_model_not_moved import unmoved
from devlint.verdicts.grading import candidate_of, fields, grade
from devlint.verdicts.tracing import Trace


def check(trace: Trace) -> Iterator[Verdict]:
    yield from (verdict for _, verdict in unmoved(trace, "DEV009"))
    for origin in trace.origins("listed layers"):
        stored = _stored(trace.birth(origin).frame.summary, origin)
        candidate = candidate_of(trace, "DEV009", origin, is_plain=True)
        if stored.is_container and (found := grade(trace, candidate)):
            container = _container(origin, stored)
            yield facts.ListedLayers(*fields(trace, found), name=origin.name, container=container)


def _stored(summary: Summary, origin: Origin) -> Value:
    stored = summary.stores.get(origin.name, UNBOUND)
    if stored.kind == "unknown" and stored.doubtful:  # Another branch stores no list.
        history = (value for _, _, value in reversed(summary.history))
        return next((v for v in history if any(origin in i.origins for i in leaves(v))), stored)
    return stored


def _container(origin: Origin, stored: Value) -> str:
    """The class of `torch.nn` that could hold them, if any can."""
    op, is_dict = origin.function.op(origin.at), stored.kind == "mapping"
    has_keys = not is_dict or (stored.exact and all(type(key) is str for key in stored.keys))
    is_unpacked = isinstance(op, ir.Store) and isinstance(origin.function.op(op.value), ir.Unpack)
    can_wrap = has_keys and not is_unpacked and all(item.kind == "module" for item in stored.items)
    return ("ModuleDict" if is_dict else "ModuleList") if can_wrap else ""
