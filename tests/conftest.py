import gc
import os
from importlib.util import find_spec

import pytest

# The tests already use every core, and torch's idle threads spin.
os.environ.setdefault("OMP_NUM_THREADS", "1")
collect_ignore = [] if find_spec("torch") else ["executed"]


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full collection would search all of torch.


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    # Under a git hook, the GIT_ variables would point the tests' repositories at this one.
    for name in list(os.environ):
        if name.startswith(("DEVLINT_", "GIT_")) or name in ("FORCE_COLOR", "NO_COLOR"):
            monkeypatch.delenv(name)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    """An empty project as the working folder."""
    folder = tmp_path / "project"
    (folder / ".git").mkdir(parents=True)
    monkeypatch.chdir(folder)
    return folder
