"""What a trial came to, and the words that end it."""

from __future__ import annotations

from dataclasses import dataclass

from devlint.diagnostic import Diagnostic
from devlint.report import Styled, count, printable, short_path
from devlint.simulation.backups import Backup
from devlint.simulation.records import Failure

KILLED = "its process was killed, crashed or left without Python's exit"
_NOTHING_CHECKED = 2


@dataclass(frozen=True)
class Ending:
    """How the program ended."""

    status: int
    stopped_by: str | None = None  # Why it didn't get to its end.
    bound: str | None = None  # The one that the user set, if it came to that.
    has_crashed: bool = False


@dataclass(frozen=True)
class Outcome:
    findings: list[Diagnostic]
    unsupported: list[str]
    backups: list[Backup]
    operations: int  # On the pretend GPU.
    stragglers: int  # The processes that were still running some time after the program's end.
    has_lost_child: bool  # An error has ended one.

    def status(self, own: int) -> int:
        """A run that has failed by itself keeps its status, which says more."""
        if self.findings:
            return 1
        return own or (0 if self.operations else _NOTHING_CHECKED)

    def notes(self) -> Styled:
        styled: Styled = []
        texts = [*self.unsupported, *map(_described_backup, self.backups)]
        if self.stragglers:
            left = count(self.stragglers, "process", "processes")
            texts.append(f"the program left {left} running, which devlint has ended")
        if self.has_lost_child:
            texts.append("an error ended a child process, and what it didn't reach wasn't checked")
        for text in texts:
            styled += [("warning", "bold yellow"), (f": {printable(text)}\n", "")]
        return styled

    def verdict(self, ending: Ending, why_idle: str) -> Styled:
        """`why_idle` says what may have kept the run off the GPU."""
        styled: Styled = []
        if ending.stopped_by or ending.bound:
            how = f"ended at its bound of {ending.bound}" if ending.bound else "stopped early: "
            text = f"The run {how}{ending.stopped_by or ''}. What it didn't reach wasn't checked.\n"
            styled.append((text, "bold yellow"))
        if not self.operations:
            checked = "nothing else" if self.findings else "nothing"
            text = f"Nothing ran on the pretend GPU, so {checked} was checked."
            return [*styled, (text, "bold red"), (f" {why_idle}\n", "")]
        noun = "operation" if self.operations == 1 else "operations"
        styled.append((f"{self.operations:,} {noun} ran on the pretend GPU.\n", ""))
        is_whole = not (self.unsupported or self.stragglers or ending.stopped_by or ending.status)
        if is_whole and not (self.findings or self.has_lost_child):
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
