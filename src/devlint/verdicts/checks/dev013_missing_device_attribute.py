"""`self.device` in a module whose class and bases define none."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain

from devlint import facts
from devlint.diagnostic import TARGETS
from devlint.facts import Rewrite, Verdict
from devlint.flow.values import Origin
from devlint.knowledge import names
from devlint.verdicts.excuses.moved import assignment
from devlint.verdicts.grading import Candidate, Shown, Strength, excuse, fields, grade
from devlint.verdicts.repairs import fixed_devices
from devlint.verdicts.tracing import At, Failure, Trace


def check(trace: Trace) -> Iterator[Verdict]:
    for origin in (each for each in trace.origins("missing") if each.role == "device"):
        owner = origin.function.outermost.owner
        candidate = Candidate("DEV013", origin, [Failure(trace.birth(origin))], fails_on=TARGETS)
        if owner and (found := grade(trace, candidate)):
            device = fixed_devices.device_instead(trace, origin, trace.placements(origin))
            repair = (Rewrite(trace.span(origin), "replace", device),) if device else ()
            yield facts.Named(*fields(trace, found, repair), name=owner.name)


@excuse("device-defined-elsewhere", Strength.HABIT, "DEV013")
def device_defined_elsewhere(trace: Trace, origin: Origin) -> Shown:
    """A subclass may define `device`, or code that uses the class assigns it."""
    if (known := origin.function.outermost.owner) is None:
        return None
    classes = (each for module in trace.project.users(known) for each in module.classes())
    family = (trace.profile(each) for each in classes if known in each.ancestors)
    return not all(each.lacks_device for each in family) or assignment(trace, known, "device")


@excuse("trainer-sets-device", Strength.HINT, "DEV013")
def trainer_sets_device(trace: Trace, origin: Origin) -> Shown:
    """Some code assigns `model.device`, as a trainer may for models that it never imports."""
    for module in chain([trace.module], trace.project.holding(trace.module, ["device"])):
        for index, path in module.assigned.get("device", ()):
            if names.is_model(path.rpartition(".")[0]):
                return At(module.function(index))
    return None
