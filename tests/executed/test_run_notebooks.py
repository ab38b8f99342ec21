"""Notebooks under `devlint run`."""

import json
import os
import sys
from pathlib import Path

import nbformat
import pytest
from forked import python
from support import DEVLINT, cli, write

FIRST = "import torch\ng = torch.ones(2).cuda()\nc = torch.ones(2)"


def notebook(*sources):
    cells = [nbformat.v4.new_markdown_cell("# Title"), *map(nbformat.v4.new_code_cell, sources)]
    write({"work/n.ipynb": "\ufeff" + nbformat.writes(nbformat.v4.new_notebook(cells=cells))})


def run(*sources):
    notebook(*sources)
    before = Path("work/n.ipynb").read_bytes()
    done = python(DEVLINT, "run", "--output-format=json", "-o", "report.json", "work/n.ipynb")
    assert Path("work/n.ipynb").read_bytes() == before
    return done, json.loads(Path("report.json").read_text())


def place(step):
    return step["cell"], step["location"]["row"]


def test_findings_name_cell_and_row():
    done, found = run(
        FIRST,
        "\n%env \\\n  A=1\ng + c",
        "%%time\n\ndef late():\n    return g * c\ng - c",
        "%%capture\nlate()\ng / c",
        "import asyncio\nawait asyncio.sleep(0)\n%time g @ c",
        "g + c  # noqa: DEV200",
    )
    assert done.returncode == 1
    assert [*map(place, found)] == [(3, 4), (4, 4), (4, 5), (5, 3), (6, 3)]
    assert {os.path.relpath(each["filename"]) for each in found} == {"work/n.ipynb"}
    assert [*map(place, found[0]["related"])] == [(2, 3)]


def test_it_runs_in_its_folder_and_leaves_nothing(monkeypatch):
    os.mkdir("home")
    monkeypatch.setenv("HOME", os.path.abspath("home"))
    write({"work/helper.py": "NAME = 'helper'", "work/data.txt": "data"})
    done, _ = run(FIRST, "import helper\nprint(helper.NAME, flush=True)\n!cat data.txt")
    assert (done.returncode, done.stdout, os.listdir("home")) == (0, "helper\ndata", [])


@pytest.mark.parametrize(("cell", "error"), [("1 / 0", "ZeroDivision"), ("def (", "Syntax")])
def test_it_stops_at_an_error(cell, error):
    done, found = run(FIRST, cell, "g + c")
    assert (done.returncode, found) == (1, [])
    assert f"the program raised {error}Error" in done.stderr and "cell 3" in done.stderr
    assert "IPython" not in done.stderr


@pytest.mark.parametrize("cell", ["%run script.py", "%%capture\n1 / 0"])
def test_an_error_that_a_magic_only_shows_ends_the_run(cell):
    write({"work/script.py": "1 / 0"})
    done, found = run(FIRST, cell, "g + c")
    assert (done.returncode, found, "raised ZeroDivisionError" in done.stderr) == (1, [], True)


def test_exit():
    done, found = run(FIRST, "exit()", "g + c")
    assert (done.returncode, found) == (0, [])


def test_without_ipython():
    notebook("print('ran')")
    code = "import sys; sys.modules['IPython'] = None; import devlint.cli; devlint.cli.main()"
    done = cli("run", "work/n.ipynb", command=[sys.executable, "-c", code])
    assert (done.returncode, done.stdout, "needs IPython" in done.stderr) == (2, "", True)
