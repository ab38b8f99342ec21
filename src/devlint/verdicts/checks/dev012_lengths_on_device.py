"""Lengths that may be on a GPU and are given to `pack_padded_sequence`."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from devlint import facts
from devlint.facts import Device, Rewrite, Verdict
from devlint.verdicts.grading import Candidate, fields, grade, unsilenced
from devlint.verdicts.repairs import moves
from devlint.verdicts.tracing import Packing, Trace


def check(trace: Trace) -> Iterator[Verdict]:
    for group in trace.cpu_only_groups(Packing):
        if found := grade(trace, Candidate("DEV012", group[0].reported.point, group)):
            first = unsilenced(trace, group)[0]
            here, caller = first.reported, first.reported.point.frame.caller
            at = trace.operand_span(here.point, here.operand.register)
            doubt = moves.doubt_of_cpu(trace, first) if here is first else ""
            repair = (Rewrite(at, "to cpu", Device("", doubt)),) if at and here is first else ()
            verdict = facts.CpuOnly(
                *fields(trace, found, repair),
                name="",
                consumer=first.consumer,
                operand=at,
                caller=caller and trace.span(caller),
            )
            yield replace(verdict, at=at or verdict.at)
