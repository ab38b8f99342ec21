"""A CPU generator that fills a tensor on a device."""

from __future__ import annotations

from collections.abc import Iterator

from devlint.facts import Device, Rewrite, Verdict
from devlint.verdicts.grading import candidate_of, fields, grade
from devlint.verdicts.repairs import moves
from devlint.verdicts.tracing import Trace


def check(trace: Trace) -> Iterator[Verdict]:
    for origin in filter(trace.mismatches, trace.origins("generator")):
        if found := grade(trace, candidate_of(trace, "DEV018", origin)):
            device = moves.device_at_birth(trace, origin) if origin.role == "default" else None
            device = device and Device(device.code, moves.OTHER_NUMBERS)
            repair = (Rewrite(trace.span(origin), "argument", device, "device"),) if device else ()
            yield Verdict(*fields(trace, found, repair))
