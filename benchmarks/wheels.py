"""Unpack the Python files of published wheels, as text to lint. Nothing in them is run."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

STORE = Path(os.environ.get("DEVLINT_WHEELS", Path(tempfile.gettempdir(), "devlint-wheels")))
PIP = [sys.executable, "-m", "pip", "download", "--no-deps", "--only-binary=:all:"]

MATURE = [
    "diffusers==0.43.0",
    "kornia==0.9.2",
    "pyro-ppl==1.9.2",
    "pytorch-lightning==2.6.6",
    "stable-baselines3==2.9.2",
    "timm==1.0.32",
    "torchmetrics==1.9.0",
    "transformers==5.27.1",
]
RESEARCH = ["deepctr-torch==0.3.0", "pygod==1.1.0", "recbole==1.2.1", "rl4co==0.7.0"]


def unpacked(package: str, version: str) -> Path:
    """The folder holding this release's source, downloaded on first use."""
    folder = STORE / f"{package}-{version}"
    if not folder.exists():
        STORE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=STORE) as scratch:
            command = [*PIP, "--ignore-requires-python", "-d", scratch, f"{package}=={version}"]
            done = subprocess.run(command, capture_output=True, text=True, check=False)
            if done.returncode:
                sys.exit(f"{done.stderr}could not download {package} {version}")
            with zipfile.ZipFile(next(Path(scratch).glob("*.whl"))) as wheel:
                sources = [name for name in wheel.namelist() if name.endswith(".py")]
                wheel.extractall(Path(scratch, "source"), sources)
            Path(scratch, "source").rename(folder)
    return folder


def unpacked_all(releases: list[str]) -> list[Path]:
    return [unpacked(*release.split("==")) for release in releases]
