"""One use of the pretend GPU, by `devlint run` or by pytest."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from importlib.util import find_spec

from devlint import rules
from devlint.diagnostic import Diagnostic
from devlint.engine import git, store
from devlint.knowledge.execution import TRIED_VERSIONS
from devlint.runtime.findings import Findings
from devlint.runtime.outcome import Outcome, described_gap
from devlint.runtime.processes import Processes
from devlint.settings import Resolver, UsageError
from devlint.simulation import child, shims, sites, tally
from devlint.simulation.backups import Backups
from devlint.simulation.events import Event
from devlint.simulation.records import Failure, Journal, Setup
from devlint.simulation.saved import Saved

_MAX_SAVED = 100_000
_ASIDE = "aside.jsonl"


class Trial:
    def __init__(
        self,
        folders: Iterable[str],
        kind: str,
        gpus: int | None,
        max_steps: int | None = None,
        shared: str | None = None,
    ) -> None:
        """The user's project is the repositories that these folders are in, or else themselves.

        A worker is given the `folder` of the trial that it is part of.
        """
        child.leave()
        if find_spec("torch") is None:
            raise UsageError(
                "the pretend GPU needs torch, and it isn't installed beside devlint; "
                "install devlint in the environment that runs your program"
            )
        if kind == "mps" and (gpus or 1) > 1:
            raise UsageError("an mps machine has one GPU")
        resolver, folders = Resolver(overrides={"extend_select": (rules.RUN_TIME,)}), list(folders)
        settings = [resolver.for_folder(each) for each in folders]  # Bad ones show up at once.
        self._findings = Findings(
            resolver, "mps" if kind == "mps" else "multi-gpu" if (gpus or 1) > 1 else "cuda"
        )
        self._store = store.Store(store.location(settings[0].root, None))
        self._earlier = json.loads(self._store.read(store.SAVED) or "{}")
        if shared and not os.path.isdir(shared):
            raise UsageError("the pretend GPU needs its workers on the same machine")
        self.is_worker, self.folder = bool(shared), shared or _new_folder()
        self._aside = Journal(os.path.join(self.folder, _ASIDE))
        roots = tuple({git.repository_root(each) or each for each in folders})
        self._setup = Setup.create(self.folder, roots, kind, gpus, max_steps)
        self.events, self._peeking = self._setup.events, Journal(self._setup.journal.path)
        self.processes = Processes(self.events)
        if not self.is_worker:
            Saved(self.folder).add(self._earlier)
        self._simulation = ExitStack()
        sites.set_roots(self._setup.roots)

    def start(self) -> str | None:
        """Gives a warning if devlint hasn't been tried with this version of torch."""
        try:
            import torch
        except (ImportError, OSError) as error:
            raise UsageError(f"torch can't be imported: {error}") from None
        version = str(getattr(torch, "__version__", "of no version")).partition("+")[0]
        tried = f"it has been tried with {', '.join(TRIED_VERSIONS)}"
        try:
            from devlint.simulation.mode import is_active
            from devlint.simulation.session import simulate

            if is_active():
                raise UsageError("use either `devlint run` or `--devlint-gpu`, and not both")
            self._simulation = simulate(self._setup)
        except (ImportError, AttributeError) as error:
            raise UsageError(
                f"the pretend GPU doesn't work with torch {version} ({error}); {tried}"
            ) from None
        if version.rpartition(".")[0] in (each.rpartition(".")[0] for each in TRIED_VERSIONS):
            return None
        return f"the pretend GPU is untested with torch {version}; {tried}"

    def is_to_blame(self, error: BaseException) -> bool:
        """Whether an error comes from what can't be simulated. It may be noted as a failure."""
        from devlint.simulation import failures

        failures.note_if_about_devices(error)
        return failures.is_unsupported(error)

    def has_failed_unsupported(self) -> bool:
        """Whether what can't be simulated has ended a child."""
        return self.events.has_happened(Event.UNSUPPORTED)

    def take(self) -> list[Failure]:
        """Those of this process and its children, since the last call."""
        return self._setup.journal.take()

    def set_aside(self, failures: Iterable[Failure]) -> None:
        """Leaves them for the outcome. A worker's go to that of the whole trial."""
        for each in failures:
            self._aside.write(each)

    def findings(self, failures: Sequence[Failure]) -> list[Diagnostic]:
        return self._findings.of([each for each in failures if not each.is_unsupported])

    def peek(self) -> list[Diagnostic]:
        """The findings since the last look. They still count in the outcome."""
        failures = self._peeking.take()
        return self.findings(failures) if failures else []

    def outcome(self, seconds_for_children: float = 0) -> Outcome:
        """Ends the children. Its failures are those that were set aside, or never taken."""
        stragglers = self.processes.wait(seconds_for_children)
        self.processes.end()
        failures = [*self._aside.take(), *self.take()]
        gaps = dict.fromkeys(described_gap(each) for each in failures if each.is_unsupported)
        backups = Backups(self.folder).made()
        cut_off = len(stragglers) if seconds_for_children else 0
        found, has_lost_child = self.findings(failures), self.events.has_happened(Event.FAILURE)
        return Outcome(found, [*gaps], backups, tally.total(self.folder), cut_off, has_lost_child)

    def stop(self) -> None:
        self._simulation.close()

    def close(self) -> None:
        """The GPU stays, for daemon threads and destructors, but nothing more is noted."""
        if self.is_worker:
            return
        saved = Saved(self.folder).all()
        if saved and saved != self._earlier:
            self._store.write(
                store.SAVED, json.dumps(dict([*saved.items()][-_MAX_SAVED:])).encode()
            )
        shutil.rmtree(self.folder, ignore_errors=True)


def _new_folder() -> str:
    folder = tempfile.mkdtemp(prefix="devlint-")
    open(os.path.join(folder, _ASIDE), "x").close()
    tally.create(folder)
    if os.name == "posix":
        shims.create(folder)
    Backups(folder).create()
    return folder
