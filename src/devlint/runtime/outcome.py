"""What a trial came to, and the words that end it."""

from __future__ import annotations

from dataclasses import dataclass

from devlint.diagnostic import Diagnostic
from devlint.report import Styled, printable, short_path
from devlint.simulation.backups import Backup
from devlint.simulation.records import Failure

KILLED = "its process was killed, crashed or left without Python's exit"
_NOTHING_CHECKED = 2


@dataclass(frozen=True)
class Outcome:
    findings: list[Diagnostic]
    unsupported: list[str]
    backups: list[Backup]
    operations: int  # On the pretend GPU.

    def status(self, own: int) -> int:
        """A run that has failed by itself keeps its status, which says more."""
        if self.findings:
            return 1
        return own or (0 if self.operations else _NOTHING_CHECKED)

    def notes(self) -> Styled:
        styled: Styled = []
        for text in (*self.unsupported, *map(_described_backup, self.backups)):
            styled += [("warning", "bold yellow"), (f": {printable(text)}\n", "")]
        return styled

    def verdict(self, stopped_by: str | None, why_idle: str, has_failed: bool = False) -> Styled:
        """`why_idle` says what may have kept the run off the GPU."""
        styled: Styled = []
        if stopped_by:
            text = f"The run stopped early: {stopped_by}. What it didn't reach wasn't checked.\n"
            styled.append((text, "bold yellow"))
        if not self.operations:
            checked = "nothing else" if self.findings else "nothing"
            text = f"Nothing ran on the pretend GPU, so {checked} was checked."
            return [*styled, (text, "bold red"), (f" {why_idle}\n", "")]
        noun = "operation" if self.operations == 1 else "operations"
        styled.append((f"{self.operations:,} {noun} ran on the pretend GPU.\n", ""))
        if not (self.findings or self.unsupported or stopped_by or has_failed):
            styled.append(("devlint found no device failure in the code that ran.\n", "bold green"))
        return styled


def described_gap(gap: Failure) -> str:
    where = "".join(f", at {short_path(line.filename)}:{line.row}" for line, _ in gap.steps[:1])
    return f"unsupported: the pretend GPU can't simulate {gap.message}{where}"


def _described_backup(backup: Backup) -> str:
    original = short_path(backup.original)
    if backup.copy is None:
        return f"{original} was left as it is, since no copy of it can be kept: {backup.obstacle}"
    return f"the {original} from before this run is kept as {short_path(backup.copy)}"
