"""All that ties one file to CUDA, sorted by whether it fails without it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

from devlint import ir
from devlint.facts import CudaCall
from devlint.flow.values import Origin
from devlint.flow.verdicts import fixed_devices
from devlint.flow.verdicts.case import Case
from devlint.flow.verdicts.porting import calls, gates, sites, tensor_types
from devlint.flow.verdicts.porting.sites import Site
from devlint.flow.verdicts.porting.tensor_types import Alias
from devlint.flow.verdicts.scenes import Point
from devlint.flow.verdicts.tracing import Conflict
from devlint.knowledge import layers, names

Standing = Literal["", "failing", "guarded"]  # Empty if it shuts nothing out.


class Entry(NamedTuple):
    site: Site
    alias: Alias | None  # The one that it defines or goes through.
    standing: Standing
    placed: list[Origin]  # Those of the values that it puts on its device.
    conflicts: list[Conflict]


class Survey:
    def __init__(self, case: Case) -> None:
        self.case, self.gates = case, gates.Gates(case)

    @cached_property
    def entries(self) -> list[Entry]:
        case = self.case
        if not sites.is_for_torch(case):
            return []
        finders = (sites.moves, sites.literals, sites.omissions, sites.current_devices)
        plain = [(site, None) for find in finders for site in find(case)]
        return [self._entry(*each) for each in (*plain, *tensor_types.found_in(case))]

    @cached_property
    def calls(self) -> list[tuple[Point, CudaCall]]:
        return [*calls.found_in(self.case)]

    def reported_calls(self) -> Iterator[tuple[Point, CudaCall]]:
        taken = {each.site.point for each in self.entries}
        for point, call in self.calls:
            is_site = Point(point.scene, sites.wrapped(point.function, point.at)[0]) in taken
            if not (is_site or calls.is_right_anywhere(point, call, self.gates.of(point))):
                yield point, call

    def tied(self) -> list[Point]:
        """All that would fail on another accelerator, if a test for CUDA let that pass."""
        found = [each.site.point for each in self.entries if each.site.kind == "cuda"]
        found += [point for point, _ in self.calls]
        return [each for each in found if not gates.compares_devices(each)]

    def _entry(self, site: Site, alias: Alias | None) -> Entry:
        case, origin = self.case, site.origin
        placed = [origin] if origin else []
        placed = case.placements(origin) if origin and origin.names_device else placed
        conflicts = [conflict for each in placed for conflict in case.conflicts(each)]
        entry = Entry(site, alias, "", placed, conflicts)
        return entry._replace(standing=self._standing(entry))

    def _standing(self, entry: Entry) -> Standing:
        site, point = entry.site, entry.site.point
        if site.kind != "cuda" and gates.is_tested_for(point, site.kind):
            return ""
        is_test = self.case.evidence.is_test_code(site.function)
        is_name = site.form in ("literal", "variable", "omitted", "default", "choice", "type test")
        if (is_name and is_test and not entry.conflicts) or self.gates.own(point) == "meant":
            return ""
        if site.gpu is None and site.function.outermost.name in layers.MOVING_METHODS:
            return ""  # It hands on the device that it is given.
        if site.form == "choice":
            return self._of_choice(site)
        gate = self.gates.of(point)
        if site.form in ("default", "type test"):
            return "" if gate == "meant" else "guarded"
        is_query = site.form == "literal" and site.inner is None
        if is_query or (entry.alias and entry.alias.is_chosen):
            return "guarded"
        if not gate or (site.origin and self._fails_despite_gate(entry)):
            return "failing"
        return "" if gate == "meant" else "guarded"

    def _of_choice(self, site: Site) -> Standing:
        ops = map(site.function.op, sites.alternatives(site))
        named = (
            "cuda" if isinstance(op, ir.Gpu) else op.text if isinstance(op, ir.Device) else ""
            for op in ops
        )
        kinds, gate = {each.partition(":")[0] for each in named}, self.gates.of(site.point)
        if kinds == {"cpu"}:
            return "failing" if gate == "input" and site.origin else "guarded"
        if gate not in ("", "selected") or not kinds <= {"cuda", "cpu", ""} or site.kind != "cuda":
            return ""
        # Where the other paths read a tensor's device, nothing chooses between machines.
        others = map(site.function.op, sites.alternatives(site))
        is_stray = any(
            isinstance(op, ir.Attribute)
            and op.name == "device"
            and not names.is_settings(site.function.path(op.holder))
            for op in others
        )
        return "failing" if (kinds == {"cuda"} or is_stray) and not gate else "guarded"

    def _fails_despite_gate(self, entry: Entry) -> bool:
        """Whether it takes the current GPU for a tensor's, which no test for CUDA shows."""
        point, own = entry.site.point, self.gates.own(entry.site.point)
        if own == "input":
            return True
        if point.scene.summary.phase == "model" and (point.context.gpu or own != "flag"):
            return not fixed_devices.is_deliberate(self.case, point) or self._meets_argument(entry)
        return own == "hardware" and self._meets_argument(entry)

    def _meets_argument(self, entry: Entry) -> bool:
        """Whether a free function makes a tensor to go with one that it is given."""
        point, case = entry.site.point, self.case
        if point.function.owner or entry.site.form != "method":
            return False
        if any(summary.context(event.at).gpu for summary, event in case.moved_models):
            return False
        function, own = point.function, [each for each in entry.conflicts if not each.opaque]
        made = (
            each for each in point.value(point.call.callee).origins if each.function is function
        )
        met = (
            v for each in own if each.point.scene.root.function is function for _, v in each.others
        )
        return any(each.is_creation for each in made) and any(each.is_tensor for each in met)
