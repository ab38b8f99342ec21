"""Run other projects' GPU tests under `pytest --devlint-gpu`. This executes their code.

    pip install torch==2.13.0 expecttest flaky pandas accelerate gpytorch==1.15.2 \\
        scikit-learn==1.9.1 skorch==1.4.0 torch-geometric==2.8.1
    python benchmarks/outside_suites.py [SUITE]...

A GPU test is one that has `cuda` in its name, or that plain pytest skips. If it is still skipped
under the flag for a reason that mentions CUDA or a GPU, it counts as not passing. A test's time
is compared with that of its CPU twin, or with its own if it runs either way, in plain pytest.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from statistics import median

from repositories import checked_out
from wheels import STORE

HERE = Path(__file__).resolve().parent / "outside"


@dataclass
class Result:
    outcome: str = "passed"
    seconds: float = 0
    text: str = ""


def installed(package: str) -> Path:
    return Path(find_spec(package).origin).parent


def gpytorch(folder: Path) -> list[str]:
    archive = STORE / "gpytorch-1.15.2.tar.gz"
    if not archive.exists():
        options = ["--no-deps", "--no-binary=gpytorch", "-q", "-d", STORE, "gpytorch==1.15.2"]
        subprocess.run([sys.executable, "-m", "pip", "download", *options], check=True)
    with tarfile.open(archive) as source:
        source.extractall(folder / "source", filter="data")
    shutil.move(folder / "source/gpytorch-1.15.2/test", folder)
    return ["test"]


def skorch(folder: Path) -> list[str]:
    """Its tests of Hugging Face models need the Hub too."""
    shutil.copytree(installed("skorch") / "tests", folder / "skorch/tests")
    return [f"skorch/tests/test_{name}.py" for name in ("net", "probabilistic", "utils")]


def scikit_learn(folder: Path) -> list[str]:
    return ["--pyargs", "sklearn"]


def pyg(folder: Path) -> list[str]:
    """Its tensor subclasses. No release has the tests."""
    commit = "5c6461b2305ad068a6d61165b3c55852a11aaa41"
    tests = checked_out("pyg-team/pytorch_geometric", commit) / "test"
    for name in ("conftest.py", "test_edge_index.py", "test_index.py"):
        shutil.copy(tests / name, folder)
    return ["."]


def opinfo(folder: Path) -> list[str]:
    return [Path(shutil.copy(HERE / "opinfo.py", folder)).name]


# How to get each suite, and what selects its GPU tests.
SUITES: dict[str, tuple[Callable[[Path], list[str]], str]] = {
    "gpytorch": (gpytorch, "cuda"),
    "skorch": (skorch, ""),
    "pyg": (pyg, "cuda"),
    "opinfo": (opinfo, "cuda"),
    "scikit-learn": (scikit_learn, "cuda and float32"),
}


def run(folder: Path, *arguments: str, only: list[str] | None = None) -> dict[str, Result]:
    record, wanted = folder / "record.jsonl", folder / "wanted.json"
    record.write_text("")
    wanted.write_text(json.dumps(only))
    settings = {"PYTHONPATH": str(HERE), "RECORD": str(record), "WANTED": str(wanted)}
    command = [sys.executable, "-m", "pytest", "-p", "recorder", "-q", "--tb=short", *arguments]
    environment = os.environ | settings | {"SCIPY_ARRAY_API": "1", "OMP_NUM_THREADS": "1"}
    command.append("--continue-on-collection-errors")
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    results: dict[str, Result] = {}
    for name, phase, outcome, seconds, text in map(json.loads, record.read_text().splitlines()):
        result = results.setdefault(name, Result())
        result.seconds += seconds * (phase == "call")
        if outcome != "passed":
            result.outcome, result.text = outcome, text
    if done.returncode > 1 or not results:
        sys.exit(done.stdout + done.stderr)
    _, heading, unclaimed = done.stdout.partition("devlint findings outside of tests")
    print(heading + unclaimed, end="")
    return results


def reason(skipped: Result) -> str:
    """It follows the path and the line."""
    return skipped.text.split(", ", 2)[-1]


def twin(name: str) -> str:
    return re.sub("cuda(:0)?", "cpu", name.replace("_cuda", ""))


def measure(suite: str) -> None:
    prepare, selection = SUITES[suite]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        arguments = prepare(folder)
        simulated = run(folder, *arguments, "-k", selection, "--devlint-gpu")
        plain = run(folder, *arguments, only=[*simulated, *map(twin, simulated)])
    ran = {name for name, result in plain.items() if result.outcome != "skipped"}
    is_for_gpu = {name: "cuda" in name or name not in ran for name in simulated}
    tests = {
        name: result
        for name, result in simulated.items()
        if (result.outcome != "skipped" or re.search("cuda|gpu", reason(result), re.I))
        and plain.get(name, Result()).outcome != "failed"
    }
    ratios = []
    for name, result in tests.items():
        other = plain.get(twin(name))
        if result.outcome != "passed":
            lines = [line for line in result.text.splitlines() if line.startswith(("E ", "error["))]
            print(f"  {result.outcome} {name}: {(lines or [result.text])[0][:200]}")
        elif other and other.outcome == "passed":
            ratios.append(result.seconds / other.seconds)
    gpu = [result for name, result in tests.items() if is_for_gpu[name]]
    others = [result for name, result in tests.items() if not is_for_gpu[name]]
    print(
        f"{suite}: {passing(gpu)} GPU tests pass, and {passing(others)} others; "
        f"{sum('DEV200' in each.text for each in tests.values())} have a finding; "
        f"median time {median(ratios):.2f} times the CPU's over {len(ratios)} tests"
    )


def passing(results: list[Result]) -> str:
    return f"{sum(each.outcome == 'passed' for each in results)} of {len(results)}"


if __name__ == "__main__":
    for each in sys.argv[1:] or SUITES:
        measure(each)
