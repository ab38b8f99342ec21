"""Facts about models that stay on the CPU, and optimizers that come before the move."""

from __future__ import annotations

from dataclasses import replace

from devlint import facts
from devlint.facts import MAY_BE_NOTICED, Device, Remedy
from devlint.flow.values import Origin, leaves
from devlint.flow.verdicts import remedies, spelling
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.cpu_values import Facts, is_reported_at_source, misplaced
from devlint.flow.verdicts.scenes import Point
from devlint.knowledge import libraries, operations

_NEW_WEIGHTS = "the layer still gets new weights on each call"


def layers(case: Case, group: list[Origin]) -> Facts:
    for origin in (each for each in group if each.role != "anywhere" and case.conflicts(each)):
        conflict = case.conflicts(origin)[0]
        birth = case.point(origin, conflict.point)
        is_moved = _is_moved_by_users(case, origin) or _is_moved_by_weight(case, origin)
        if is_moved or is_reported_at_source(case, origin):
            continue
        in_model = birth.scene.root.summary.phase == "model"
        known = misplaced(case, origin, [_move(case, origin, birth, in_model)])
        if in_model:
            yield facts.UnmovedLayer(*known)
            return
        added = next((case.span(each.point) for each in case.seen(origin, "added")), None)
        fact = facts.UnmovedModel(*known, added, is_sent_back=origin.role == "sent back")
        is_guessed = case.first(origin).name == libraries.ANY  # Its builder may place it.
        yield replace(fact, is_sure=False) if is_guessed else fact
        return


def _move(case: Case, origin: Origin, birth: Point, in_model: bool) -> Remedy:
    if case.seen(origin, "written") or origin.role == "sent back":
        return ()
    met = remedies.devices_at(case, origin, case.conflicts(origin), "")
    device = next(met, None) or spelling.chosen(case, birth)
    doubt = _NEW_WEIGHTS if in_model else MAY_BE_NOTICED
    return case.remedy(origin, "result", device and Device(device.code, doubt))


def _is_moved_by_users(case: Case, origin: Origin) -> bool:
    """Whether another file may move the model that an attribute or a global holds."""
    function, stores = origin.function, case.point(origin).scene.summary.stores
    is_held = origin.role == "kept" or not function.index
    parts = ((name, leaf) for name, value in stores.items() for leaf in leaves(value))
    held = (name for name, leaf in parts if origin in leaf.origins)
    return is_held and any(case.changes.is_moved_by_users(function, name) for name in held)


def _is_moved_by_weight(case: Case, origin: Origin) -> bool:
    marks = (each for each in case.tracer.records if each.cause == "weights")
    return any(case.seen(each, "moved") for each in marks if each.source == origin)


def optimizers(case: Case, group: list[Origin]) -> Facts:
    for weights in (each for each in group if each.source and each.source.role != "anywhere"):
        moves = case.seen(weights.source or weights, "moved")
        states = case.seen(weights, "optimized")
        for state in states:
            later = (each for each in moves if state.point.may_precede(each.point))
            move = next((each.point for each in later if each.other.has_basis("chosen")), None)
            after = [each for each in states if move and move.may_precede(each.point)]
            # Loading again puts it right, and a trained model may be moved only to be run.
            is_reloaded = move and any(
                e.other == "loaded" and move.always_reaches(e.point) for e in after
            )
            is_used = not is_reloaded and (state.other != "stepped" or bool(after))
            if move and is_used and not state.point.context.no_gpu and not _moves_state(case):
                here = next(filter(case.is_here, state.point.stack()))
                yield facts.EarlyState(case.span(here), case.span(move), state.other == "loaded")
                return


def _moves_state(case: Case) -> bool:
    """Whether the code may move the optimizer's state by hand."""
    helpers = case.evidence.project.holding(case.module, ["state"])
    for module in (case.module, *helpers):
        for function in module.mentioning("state"):
            if operations.SENDING.intersection(function.code.mentions) and function.name != "step":
                return True
    return False
