"""A file's findings depend on its project, and never on earlier runs or on what else is checked."""

import gc
import os
import random
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from sampling import mostly_slow
from support import BUG, findings, write

from devlint.engine import neighbours, tasks, workers
from devlint.engine.pipeline import Checker
from devlint.engine.run import Run
from devlint.settings import Resolver
from devlint.source import disk

HELPER = "import torch\ndef shift(x):\n    return x.abs() + torch.ones(4)\n"
CPU_CALLER = "import torch\nfrom pkg.ops import shift\ndef run():\n    shift(torch.zeros(4))\n"
RAMP = "import torch\ndef ramp(x):\n    return torch.arange(4)\n"
COLLATE = (
    "import torch\nclass Pad:\n    def __call__(self, x: torch.Tensor):\n"
    "        return x + torch.ones(4)\n"
)
LOADER = (
    "from torch.utils.data import DataLoader\nfrom pkg.pad import Pad\nrows = DataLoader([], {})\n"
)


def model(imports, value):
    return f"{imports}\n{BUG.replace('torch.ones(4)', value)}"


# What each file may hold, starting with what it holds at first. None means that it isn't there.
VERSIONS = {
    "pkg/__init__.py": ["from .util import ramp\n", "from .other import ramp\n", "", None],
    "pkg/util.py": [RAMP, RAMP.replace("(4)", "(4, device=x.device)"), "from .other import *\n"],
    "pkg/other.py": [None, RAMP, "from .util import ramp\n", "def ramp(x):\n    return x\n"],
    "pkg/net.py": [
        model("from .util import ramp", "ramp(x)"),
        model("from . import ops", "ops.shift(x)"),
    ],
    "pkg/ops.py": [HELPER, HELPER.replace("ones(4)", "ones(4).to(x.device)")],
    "pkg/pad.py": [COLLATE],
    "pkg/base.py": [
        "import torch\nclass Base(torch.nn.Module): pass\n",
        "import lightning\nclass Base(lightning.LightningModule): pass\n",
        "import torch\nclass Base(torch.utils.data.Dataset): pass\n",
        None,
    ],
    "pkg/child.py": [
        model("from .base import Base", "x.to(self.device)").replace("nn.Module", "Base")
    ],
    "caller.py": [
        None,
        CPU_CALLER,
        CPU_CALLER.replace("zeros(4)", "zeros(4).cuda()"),
        "import pkg\n",
    ],
    "tools/caller.py": [None, CPU_CALLER, model("from pkg.ops import shift", "shift(x)")],
    "loading.py": [None, LOADER.format("collate_fn=Pad()"), LOADER.format("batch_size=2")],
    "train.py": [
        model("from pkg import ramp", "ramp(x)"),
        model("from util import ramp", "ramp(x)"),
    ],
    "util.py": [None, RAMP],
}
RENAMES = [
    ("pkg/util.py", "pkg/other.py"),
    ("caller.py", "pkg/caller.py"),
    ("pkg/util.py", "util.py"),
]


def start():
    write({name: texts[0] for name, texts in VERSIONS.items() if texts[0] is not None})


def edit(chance):
    """Change the project, and say how."""
    kind = chance.choices(["rewrite", "comment", "break", "rename"], [12, 3, 1, 1])[0]
    path = chance.choice(sorted(Path().rglob("*.py")))
    if kind == "comment":
        path.write_text("# A note.\n" + path.read_text())
    elif kind == "break":
        path.write_text(path.read_text() + "def (\n")
    elif kind == "rename":
        path, target = chance.sample(chance.choice(RENAMES), 2)
        if os.path.exists(path):
            os.replace(path, target)
    else:
        path = chance.choice(list(VERSIONS))
        text = chance.choice(VERSIONS[path])
        Path(path).unlink(missing_ok=True)
        write({} if text is None else {path: text})
    return f"{kind} {path}"


def check(*paths, cache=".devlint_cache", jobs=1):
    run = Run(Resolver(), jobs, cache and os.path.abspath(cache))
    return {os.path.relpath(r.path): r.diagnostics for r in run.check(run.tasks(paths or ["."]))}


def codes(path):
    return [each.code for each in check(path)[path]]


@pytest.mark.parametrize("seed", mostly_slow(range(6), 1))
def test_every_kind_of_run_agrees_after_each_edit(project, monkeypatch, seed):
    monkeypatch.setattr(workers, "_FILES_PER_WORKER", 1)
    chance, history, outcomes = random.Random(seed), [], set()
    start()
    check()
    for step in range(25):
        history.append(edit(chance))
        cold = check(cache=None)
        assert not any("fault in devlint" in d.message for each in cold.values() for d in each)
        # Checking one file first leaves a cache whose entries are of different ages.
        some = chance.choice(list(cold))
        assert check(some, cache=".mixed") == {some: cold[some]}, history
        assert check(jobs=1 + step % 2) == cold, history
        assert {path: check(path, cache=None)[path] for path in cold} == cold, history
        if step % 5 == 0:
            assert check(cache=".mixed") == check(cache=None, jobs=3) == cold, history
        outcomes.add(repr([(path, d.code) for path in cold for d in cold[path]]))
    assert len(outcomes) >= 5


@pytest.mark.parametrize(("operations", "imports"), [(0, 8), (40, 0), (40, 1)])
def test_forgetting_modules_changes_nothing(project, monkeypatch, operations, imports):
    chance = random.Random(0)
    start()
    for _ in range(25):
        edit(chance)
        with monkeypatch.context() as patch:
            patch.setattr("devlint.project.imports._MAX_OPERATIONS", operations)
            patch.setattr("devlint.project.imports._FEW_IMPORTS", imports)
            forgetful = check(cache=None)
        assert forgetful == check(cache=None)


def test_checking_and_fixing_leave_no_garbage(project):
    """Commands run without the collector, so a cycle would be a leak."""
    start()
    todo = Run(Resolver()).tasks(["."])
    todo += [replace(task, edit="fix") for task in todo]
    checker = Checker()
    assert sum(tasks.perform(checker, task).fixed for task in todo) > 0
    gc.collect()
    gc.disable()
    try:
        for task in todo:
            tasks.perform(checker, task)
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_the_command_agrees_too(project):
    chance = random.Random(0)
    start()
    write({f"more/m{n}.py": model("from pkg import ramp", "ramp(x)") for n in range(24)})
    assert len(findings("--jobs", 2)) > 24
    for name in ("caller.py", "pkg/util.py"):
        write({name: VERSIONS[name][1]})
        edit(chance)
        assert findings("--jobs", 2) == findings("--jobs", 1, "--no-cache")


@pytest.mark.parametrize(
    ("path", "other", "text"),
    [
        ("pkg/ops.py", "caller.py", CPU_CALLER),
        ("pkg/pad.py", "loading.py", VERSIONS["loading.py"][1]),
        ("pkg/child.py", "pkg/base.py", VERSIONS["pkg/base.py"][1]),
        ("pkg/net.py", "pkg/util.py", VERSIONS["pkg/util.py"][1]),
        ("train.py", "pkg/__init__.py", ""),
    ],
    ids=["caller", "collate_fn", "base class", "callee", "re-export"],
)
def test_another_file_clears_a_cached_finding_and_brings_it_back(project, path, other, text):
    start()
    before = codes(path)
    write({other: text})
    assert codes(path) == [] != before
    os.remove(other)
    start()
    assert codes(path) == before


def spy_on(monkeypatch, owner, name, describe):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(
        owner, name, lambda *given: calls.append(describe(*given)) or original(*given)
    )
    return calls


@pytest.mark.parametrize(
    ("path", "traced_into_by"),
    [
        ("pkg/base.py", []),
        ("pkg/__init__.py", []),
        ("caller.py", []),
        ("pkg/util.py", ["pkg/net.py", "train.py"]),
    ],
)
def test_new_comment_concerns_only_the_traces_that_it_shifts(
    project, monkeypatch, path, traced_into_by
):
    start()
    write(
        {"caller.py": CPU_CALLER, "quiet.py": model("from pkg import ramp", "ramp(x).to(x.device)")}
    )
    check()
    analysed = spy_on(monkeypatch, tasks, "perform", lambda _, task: os.path.relpath(task.path))
    write({path: "# A note.\n" + Path(path).read_text()})
    warm = check()
    assert sorted(analysed) == sorted([path, *traced_into_by])
    assert warm == check(cache=None)


@pytest.mark.parametrize("width", [1, 50], ids=["flat", "nested"])
def test_huge_unrelated_tree_is_not_read(project, monkeypatch, width):
    start()
    count = neighbours.MAX_UNRELATED_ENTRIES + 1
    write({f"dump/{n % width}/m{n}.py": "" for n in range(count)} | {"tools/caller.py": CPU_CALLER})
    read = spy_on(monkeypatch, disk, "read", lambda path: Path(os.path.relpath(path)).parts[0])
    assert codes("pkg/ops.py") == []
    assert "tools" in read
    assert "dump" not in read
    shutil.rmtree("tools")
    assert codes("pkg/ops.py") == ["DEV001"]
