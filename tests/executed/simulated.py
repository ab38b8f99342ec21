"""Runs code in this process on the pretend GPU that devlint ships."""

import tempfile
from contextlib import contextmanager

from support import ROOT

from devlint.simulation.backups import Backups
from devlint.simulation.records import Setup
from devlint.simulation.session import simulate


@contextmanager
def simulated(kind="cuda", gpus=2):
    """Gives the journal."""
    with tempfile.TemporaryDirectory() as folder:
        Backups(folder).create()
        setup = Setup.create(folder, (str(ROOT / "tests"),), kind, gpus)
        with simulate(setup):
            yield setup.journal
