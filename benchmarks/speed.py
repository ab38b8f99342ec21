"""Speed and memory against ruff, mypy and TorchFix, as ratios from one run. It installs them."""

import argparse
import os
import platform
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from typing import NamedTuple

from wheels import STORE, unpacked

DEVLINT = Path(sys.executable).with_name("devlint")
MODEL = """
class Model{n}(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)

    def forward(self, x):
        y = self.linear(x) * torch.ones(4).to(x.device)
        return y + torch.zeros(4)

"""
IMPORTS = "import torch\nfrom torch import nn\n"
HELPER = IMPORTS + "def shift(x):\n    return x.abs() + torch.ones(4)\n"
CALLER = IMPORTS + "from helper import shift\ndef run():\n    shift(torch.zeros(4))\n"


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # Of the largest process.


def measure(*command):
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(list(map(str, command)), **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode not in (0, 1):
        sys.exit(f"{command} ended with status {process.returncode}")
    unit = 2**20 if sys.platform == "darwin" else 2**10
    return Cost(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / unit
    )


def medians(rounds, *runs):
    """Each run's median cost. They take turns, so that a busy spell slows them alike."""
    costs = zip(*([run() for run in runs] for _ in range(rounds)), strict=True)
    return [Cost(*map(statistics.median, zip(*each, strict=True))) for each in costs]


def peer(name):
    home = STORE / f"peer-{name}"
    if not (home / "bin" / name).exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "-q", name], check=True)
    return home / "bin" / name


def check(path, *options):
    return measure(DEVLINT, "check", "--isolated", *options, path)


def row(name, ours, theirs, target):
    print(f"{name:44} {ours:7.2f} s / {theirs:6.2f} s = {ours / theirs:6.3f}   target {target}")


def against_torchfix(rounds, scratch):
    pyro = unpacked("pyro-ppl", "1.9.2")
    (before,) = medians(rounds, lambda: cold(pyro, scratch))
    theirs = measure(peer("torchfix"), "--select=ALL", pyro)
    (after,) = medians(rounds, lambda: cold(pyro, scratch))
    row("pyro, CPU: TorchFix / devlint", theirs.cpu, (before.cpu + after.cpu) / 2, ">= 40")


def cold(path, scratch, *options):
    shutil.rmtree(scratch / "cache", ignore_errors=True)
    return check(path, *options)


def against_ruff(rounds, scratch):
    tree, ruff = unpacked("transformers", "5.27.1"), peer("ruff")
    theirs, ours, warm = medians(
        rounds,
        lambda: measure(ruff, "check", "--no-cache", "--isolated", tree),
        lambda: cold(tree, scratch),
        lambda: check(tree),
    )
    row("transformers, cold, wall: devlint / ruff", ours.wall, theirs.wall, "<= 21")
    row("transformers, warm, wall: devlint / ruff", warm.wall, theirs.wall, "<= 0.5")
    print(f"{'transformers, largest process':44} {ours.megabytes:7.0f} MB{'target < 300':>35}")


def against_mypy(rounds, scratch):
    timm, mypy = unpacked("timm", "1.0.32"), peer("mypy")
    options = ("--cache-dir", os.devnull, "--ignore-missing-imports", "--check-untyped-defs")
    ours, theirs = medians(
        rounds,
        lambda: cold(timm, scratch, "--jobs=1"),
        lambda: measure(mypy, *options, timm / "timm"),
    )
    row("timm, cold, one job, CPU: devlint / mypy", ours.cpu, theirs.cpu, "< 1")


def edited(path):
    path.write_bytes(path.read_bytes() + b"# changed\n")
    return check(path)


def import_libcst():
    return measure(sys.executable, "-c", "import libcst")


# The files that depend on most others, or have most callers to look for.
SLOWEST = {
    ("transformers", "5.27.1"): (
        "trainer.py",
        "image_processing_backends.py",
        "models/longt5/modeling_longt5.py",
        "modeling_layers.py",
    ),
    ("timm", "1.0.32"): ("layers/fast_norm.py",),
}


def slowest_files(rounds, scratch):
    """Each is changed before each run, in a package whose other files are all in the cache."""
    for (name, version), files in SLOWEST.items():
        package = shutil.copytree(unpacked(name, version), scratch / name) / name
        cold(package, scratch)
        for path in (package / each for each in files):
            ours, theirs = medians(3 * rounds, partial(edited, path), import_libcst)
            row(f"{path.name}, CPU / import", ours.cpu, theirs.cpu, "<= 8")


def one_file(rounds, scratch):
    """A real model file of about 500 lines, in its package, changed before each run."""
    package = shutil.copytree(unpacked("transformers", "5.27.1"), scratch / "package")
    sizes = {p: p.read_bytes().count(b"\n") for p in sorted(package.rglob("modeling_*.py"))}
    path = min(sizes, key=lambda each: abs(sizes[each] - 500))
    empty, ours, theirs = medians(
        5 * rounds,
        lambda: cold(path, scratch),  # This fills the cache for the next.
        partial(edited, path),
        import_libcst,
    )
    row(f"{path.name}, wall / import libcst", ours.wall, theirs.wall, "<= 4")
    row("the same with an empty cache", empty.wall, theirs.wall, "<= 6")


def long_function(size):
    step = "    if x.ndim > {n}:\n        v{n} = x.abs() + torch.ones(4)\n"
    return {"m.py": IMPORTS + "def f(x):\n" + "".join(step.format(n=n) for n in range(size))}


def call_chain(size, order=1):
    links = [f"def f{n + 1}(x):\n    return f{n}(x.abs())\n" for n in range(size)]
    functions = ["def f0(x):\n    return x + torch.ones(4), torch.ones(4)\n", *links]
    return {"m.py": IMPORTS + "".join(functions[::order])}


def returned_chain(size):
    """The finding is at the top of the chain, and its fix could go at any link."""
    links = "".join(f"def f{n + 1}(x):\n    return f{n}(x)\n" for n in range(size))
    user = MODEL.format(n="").replace("torch.zeros(4)", f"f{size}(x)")
    return {"m.py": IMPORTS + "def f0(x):\n    return torch.ones(4)\n" + links + user}


def callers(size):
    """The helper is right only because every one of its callers gives it a CPU tensor."""
    return {"helper.py": HELPER} | {f"m{n}.py": CALLER for n in range(size)}


def tensor_rows(size):
    rows = "".join(f"            [{n}, 0.5, 1, 0],\n" for n in range(size))
    table = f"torch.tensor([\n{rows}        ])"
    return {"m.py": IMPORTS + MODEL.format(n="").replace("torch.zeros(4)", table)}


def super_chain(size):
    link = (
        "class Model{}(Model{}):\n"
        "    def forward(self, x):\n"
        "        return super().forward(x) + x\n"
    )
    links = "".join(link.format(n + 1, n) for n in range(size))
    return {"m.py": IMPORTS + MODEL.format(n=0) + links}


def classes(size):
    return {"m.py": IMPORTS + "".join(MODEL.format(n=n) for n in range(size))}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


SHAPES = {
    "files": lambda size: {f"m{n}.py": IMPORTS + MODEL.format(n=n) for n in range(size)},
    "file length": classes,
    "function length": long_function,
    "call chain": call_chain,
    "reversed call chain": lambda size: call_chain(size, order=-1),
    "chain of results": returned_chain,
    "callers": callers,
}


def scaling(rounds, scratch, small=200):
    for name, shape in SHAPES.items():
        costs = []
        for size in (10 * small, small):
            folder = write(scratch / f"{name} {size}", shape(size))
            costs += medians(rounds, lambda folder=folder: check(folder, "--no-cache"))
        row(f"ten times the {name}, wall", costs[0].wall, costs[1].wall, "<= 12")


GROWTH = {
    "tensor rows": (tensor_rows, 100),
    "super().forward chain": (super_chain, 10),
    "classes with a finding": (classes, 50),
}


def growth(rounds, scratch):
    """Fixing is timed too. A preview does the same work, and leaves the file for the next round."""
    for name, (shape, small) in GROWTH.items():
        folders = [write(scratch / f"{name} {size}", shape(size)) for size in (10 * small, small)]
        for command in ("check", "fix"):
            run = partial(measure, DEVLINT, command, "--isolated", "--no-cache", "--unsafe-fixes")
            ours, theirs = medians(rounds, *(partial(run, folder) for folder in folders))
            row(f"{name}, {10 * small} / {small}, {command}", ours.wall, theirs.wall, "<= 12")


def unrelated_tree(rounds, scratch, size=50_000):
    """One file whose finding depends on its callers, so that they are looked for."""
    files = {"pyproject.toml": "", "helper.py": HELPER}
    tree = {f"dump/{n // 100}/m{n}.py": IMPORTS + MODEL.format(n=n) for n in range(size)}
    crowded, bare = write(scratch / "crowded", files | tree), write(scratch / "bare", files)
    ours, theirs = medians(
        5 * rounds,
        lambda: check(crowded / "helper.py", "--no-cache"),
        lambda: check(bare / "helper.py", "--no-cache"),
    )
    row(f"one file beside {size} others / alone, wall", ours.wall, theirs.wall, "<= 1.5")


PARTS = {
    "torchfix": against_torchfix,
    "ruff": against_ruff,
    "mypy": against_mypy,
    "file": one_file,
    "slowest": slowest_files,
    "scaling": scaling,
    "growth": growth,
    "tree": unrelated_tree,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.machine()}")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DEVLINT_CACHE_DIR"] = os.path.join(scratch, "cache")
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
        for name in args.only or PARTS:
            PARTS[name](args.rounds, Path(scratch))


if __name__ == "__main__":
    main()
