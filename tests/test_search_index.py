"""The index that lets a search for callers skip the files that haven't changed."""

import marshal
from pathlib import Path

import pytest
from support import cli, reported, write

from devlint.engine import neighbours, search_index
from devlint.engine.run import Run
from devlint.settings import Resolver

HELPER = "import torch\ndef shift(x: torch.Tensor):\n    return x + torch.ones(4)\n"
CALLER = "import torch\nfrom helper import shift\nshift(torch.zeros(4))\n"
BYSTANDERS = {f"other{n}.py": f"import helper, secret{n}\n" for n in range(30)}
INDEX = Path(".devlint_cache", "devlint", search_index.NAME)


def entries():
    stored = marshal.loads(INDEX.read_bytes().partition(b"\n")[2])
    return {Path(path).name: search_index.Entry._make(entry) for path, entry in stored.items()}


@pytest.mark.parametrize("jobs", [1, 2])
def test_search_reads_only_what_has_changed(project, monkeypatch, jobs):
    write({"helper.py": HELPER} | BYSTANDERS)
    cli("check", "--jobs", jobs)
    write({"helper.py": HELPER + "# Edited.\n", "other0.py": "import helper\n"})
    read, searched = neighbours._read, set()
    monkeypatch.setattr(neighbours, "_read", lambda p: searched.add(Path(p).name) or read(p))
    run = Run(Resolver(), cache_folder=str(project / ".devlint_cache"))
    [result] = run.check(run.tasks(["helper.py"]))
    assert [each.code for each in result.diagnostics] == ["DEV001"]
    assert searched == {"helper.py", "other0.py"}


def test_file_that_becomes_a_caller_is_found():
    write({"helper.py": HELPER} | BYSTANDERS)
    assert reported("helper.py") == ["helper.py:3 DEV001"]
    write({"other7.py": CALLER})
    assert reported("helper.py") == []
    write({"other7.py": BYSTANDERS["other7.py"]})
    assert reported("helper.py") == ["helper.py:3 DEV001"]


def test_deleted_file_leaves_nothing_in_it():
    write({"helper.py": HELPER, "plain.py": "x = 1\n"} | BYSTANDERS)
    cli("check", "helper.py", "plain.py")
    assert b"secret7" in entries()["other7.py"].imports
    Path("other7.py").unlink()
    cli("check", "plain.py")
    assert "other8.py" in entries()
    assert b"secret7" not in INDEX.read_bytes()


def test_search_that_is_no_longer_made_is_dropped():
    write({"helper.py": HELPER} | BYSTANDERS)
    cli("check", "helper.py")
    assert "shift" in entries()["other0.py"].lacks
    write({"helper.py": HELPER.replace("shift", "offset")})
    cli("check", "helper.py")
    assert {"shift", "offset"} & entries()["other0.py"].lacks == {"offset"}
