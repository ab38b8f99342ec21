"""One use of the pretend GPU, by `devlint run` or by pytest."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from typing import NamedTuple

from devlint import rules
from devlint.diagnostic import Diagnostic
from devlint.engine import git, store
from devlint.knowledge.execution import TRIED_VERSIONS
from devlint.report import short_path
from devlint.runtime.findings import Findings
from devlint.settings import Resolver, UsageError
from devlint.simulation import sites
from devlint.simulation.records import Failure, Journal, Setup

_MAX_SAVED = 100_000


class News(NamedTuple):
    findings: list[Diagnostic]
    unsupported: list[str]


class Trial:
    def __init__(self, folders: Iterable[str], kind: str, gpus: int | None) -> None:
        """The user's project is the repositories that these folders are in, or else themselves."""
        if find_spec("torch") is None:
            raise UsageError(
                "the pretend GPU needs torch, and it isn't installed beside devlint; "
                "install devlint in the environment that runs your program"
            )
        if kind == "mps" and (gpus or 1) > 1:
            raise UsageError("an mps machine has one GPU")
        resolver, folders = Resolver(overrides={"extend_select": (rules.RUN_TIME,)}), list(folders)
        settings = [resolver.for_folder(each) for each in folders]  # Bad ones show up at once.
        self._findings = Findings(resolver)
        self._store = store.Store(store.location(settings[0].root, None))
        self._earlier = json.loads(self._store.read(store.SAVED) or "{}")
        handle, self._path = tempfile.mkstemp(".jsonl", "devlint-")
        os.close(handle)
        roots = {git.repository_root(each) or each for each in folders}
        self._setup = Setup(Journal(self._path), tuple(roots), kind, gpus, dict(self._earlier))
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
        """Whether an error comes from what can't be simulated. It may be in the next news too."""
        from devlint.simulation import failures

        failures.note_if_about_devices(error)
        return failures.is_unsupported(error)

    def news(self) -> News:
        """What has happened since the last call."""
        failures = self._setup.journal.take()
        gaps = (_described(each) for each in failures if each.is_unsupported)
        found = self._findings.of([each for each in failures if not each.is_unsupported])
        return News(found, [*dict.fromkeys(gaps)])

    def stop(self) -> None:
        self._simulation.close()

    def close(self) -> None:
        """The GPU stays, for daemon threads and destructors, but nothing more is noted."""
        if self._setup.saved != self._earlier:
            latest = [*self._setup.saved.items()][-_MAX_SAVED:]
            self._store.write(store.SAVED, json.dumps(dict(latest)).encode())
        with suppress(OSError):
            os.unlink(self._path)


def _described(gap: Failure) -> str:
    where = "".join(f", at {short_path(line.filename)}:{line.row}" for line, _ in gap.steps[:1])
    return f"unsupported: the pretend GPU can't simulate {gap.message}{where}"
