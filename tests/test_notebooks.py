import json

import nbformat
import pytest
from support import BUG, FIXED, cli, findings, notebook, write

IMPORTS, MODEL = BUG.split("\n\n\n")
SAVED_BY = {
    "Jupyter": lambda book: json.dumps(book, indent=1, ensure_ascii=False, sort_keys=True) + "\n",
    "Colab": lambda book: json.dumps(book, separators=(",", ":")),
    "VS Code": lambda book: json.dumps(book, indent=2, ensure_ascii=False).replace("\n", "\r\n"),
    "with a BOM": lambda book: "\ufeff" + json.dumps(book).replace("+", "\\u002b"),
}


def places(book):
    write({"n.ipynb": json.dumps(book)})
    return [(each["code"], each["cell"], each["location"]["row"]) for each in findings()]


def test_cells_are_one_program(project):
    assert places(notebook(IMPORTS, MODEL)) == [("DEV001", 3, 3)]
    shown = cli("check").stdout
    assert "n.ipynb:cell 3:3:20" in shown
    assert "3 |         return x + torch.ones(4)" in shown
    assert "+        return x + torch.ones(4, device=x.device)" in cli("fix").stdout


@pytest.mark.parametrize(
    "cell",
    [
        "%matplotlib inline\n!pip install 'a' \\\n  b\nfiles = !ls\ntorch.ones?",
        "%%bash\nif [ -f x ]; then y.cuda(); fi",
        "if True:\n    !echo it's\n    %time x = 1",
        "await work()\nasync with a: pass",
        "x = (5\n     % 2\n     != 1)",
        "pip install torch",
    ],
)
def test_magics_and_commands(project, cell):
    assert places(notebook(IMPORTS, cell, MODEL)) == [("DEV001", 4, 3)]


def test_timed_code_is_python(project):
    book = notebook(IMPORTS, "%%time\n" + MODEL, "%time y = torch.ones(1).cuda()")
    assert places(book) == [("DEV001", 3, 4), ("DEV002", 4, 1)]


def test_broken_cell_hides_nothing(project):
    book = notebook(IMPORTS, "x = 1\ndef (", MODEL)
    assert places(book) == [("DEV000", 3, 2), ("DEV001", 4, 3)]
    cli("fix", "--apply")
    assert [each["code"] for each in findings()] == ["DEV000"]


@pytest.mark.parametrize("saver", SAVED_BY)
@pytest.mark.parametrize("as_string", [False, True])
@pytest.mark.parametrize("new_line", [False, True])
def test_fix_keeps_every_other_byte(project, saver, as_string, new_line):
    def saved(source):
        if new_line:
            source = source.replace("(4", "(\n    4,").replace(",, ", ",\n    ")
            source = source.replace("4,)", "4,\n)").replace("device)", "device,\n)")
        book = notebook('# 😀 é \\ "\n' + source)
        cell = book["cells"][1]
        cell["outputs"] = [{"output_type": "stream", "name": "stdout", "text": BUG}]
        cell["source"] = "".join(cell["source"]) if as_string else cell["source"]
        nbformat.validate(book)
        return SAVED_BY[saver](book).encode()

    write({"n.ipynb": saved(BUG)})
    assert cli("fix", "--apply").returncode == 0
    assert (project / "n.ipynb").read_bytes() == saved(FIXED)


def test_other_languages_are_skipped(project):
    assert places(notebook("x <- (", kernelspec={"language": "R"})) == []


@pytest.mark.parametrize("text", ["", "{", "[]", '{"cells": [{"cell_type": "code"}]}', "[" * 99999])
def test_invalid_notebook(project, text):
    write({"n.ipynb": text})
    (found,) = findings()
    assert found["code"] == "DEV000"
    assert found["message"].startswith("Invalid notebook")
