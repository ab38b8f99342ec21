"""Notebook cells, with IPython's own transformer as the judge of what is valid."""

import ast
import json
import os
import random
import textwrap
import warnings

import pytest
from cases import FIXTURES
from IPython.core.interactiveshell import InteractiveShell
from support import BUG, FIXED, cli, findings, notebook, write
from traitlets.config import Config

from devlint import check_source, fix_source

CELLS = json.loads((FIXTURES / "ipython-cells.json").read_text(encoding="utf-8"))
ODD_CELLS = [
    "/f a",
    "f(x?",
    "x = !ls?",
    "\\\n!ls",
    " >>> a\n b",
    "\f x",
    "cd/",
    "exit 0",
    "\xa0\nx",
]
IMPORTS, MODEL = BUG.split("\n\n\n")
MOVE = "y = torch.ones(1).cuda()"


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    config = Config({"HistoryManager": {"enabled": False}})
    return InteractiveShell(config=config, ipython_dir=str(tmp_path_factory.mktemp("ipython")))


def accepts(shell, cell):
    """The magics whose body is Python transform and parse that body in turn."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            code = shell.transform_cell(cell)
            tree = ast.parse(code)
    except Exception:
        return False
    if code.startswith("get_ipython().run_cell_magic("):
        name, _, body = (each.value for each in tree.body[0].value.args)
        return name not in ("time", "capture", "timeit", "prun") or accepts(shell, body)
    return True


def check(*cells):
    found = check_source(json.dumps(notebook(*cells)), "n.ipynb")
    return [(each.code, each.cell, each.location.row, each.location.column) for each in found]


def fixed(*cells):
    text = fix_source(json.dumps(notebook(*cells)), "n.ipynb", unsafe_fixes=True)
    return ["".join(cell["source"]) for cell in json.loads(text)["cells"][1:]]


def test_valid_cells_hide_nothing(project, shell):
    cells = CELLS + ODD_CELLS
    assert [cell for cell in cells if not accepts(shell, cell)] == []
    write({f"{n}.ipynb": json.dumps(notebook(IMPORTS, c, MODEL)) for n, c in enumerate(cells)})
    assert [(each["code"], each["cell"]) for each in findings()] == [("DEV001", 4)] * len(cells)


def test_every_magic_works_without_its_sign(shell):
    names = [name for name in shell.magics_manager.magics["line"] if name.isidentifier()]
    cells = [cell for name in names if accepts(shell, cell := f'{name} "a b" $c')]
    assert len(cells) > 20
    assert check(*cells) == []


LINES = [line for cell in CELLS for line in cell.split("\n")]
LINES += ["", " ", "\t", "\f", "# it's (", "\\", "if a:", "def f():", "else:", "x = (", ")", '"""']
LINES += [",f a b", ";f a", "x = \\", "a = {'=': 1} != b", "f'{x=!r}'", "...", "?", "%"]
LINES += ["%%timeit", "%%time?", "%env A=1", "%time class A: pass", "if a: b = !ls", "   ...: x"]


def random_cell(chance):
    def line():
        lead = chance.choice([""] * 9 + ["  ", "  ", "%time ", "x = ", ">>> ", "a; "])
        return lead + chance.choice(LINES) + chance.choice([""] * 9 + [" \\", "?", "  # c", " "])

    body = "\n".join(line() for _ in range(chance.randint(1, 4)))
    indented = textwrap.indent(body, "  ")
    shapes = [body, body, body + "\n", indented, f"for i in a:\n{indented}", f"%%time\n{body}"]
    return chance.choice(shapes)


@pytest.mark.parametrize("seed", range(int(os.environ.get("SEEDS", 4))))
def test_no_cell_that_ipython_accepts_is_an_error(shell, seed):
    chance = random.Random(seed)
    cells = [cell for cell in (random_cell(chance) for _ in range(300)) if accepts(shell, cell)]
    assert len(cells) > 50
    assert [cells[cell - 2] if cell else code for code, cell, _, _ in check(*cells)] == []


@pytest.mark.parametrize(
    ("cell", "row", "column"),
    [
        ("x = 1\n  y = 2", 2, 2),
        ("  x = 1 1", 1, 9),
        ("%%time\nx = 1 1", 2, 7),
        ("!ls\nx = 1 1", 2, 7),
        (">>> x = 1 1", 1, 11),
        ('print "a"', 1, 1),
    ],
)
def test_invalid_cell_is_an_error(shell, cell, row, column):
    assert not accepts(shell, cell)
    assert check(cell) == [("DEV000", 2, row, column)]


WRAPPED = {
    "indented": lambda code: textwrap.indent(code, "  "),
    "under two magics": lambda code: f"%%capture\n%%time\n{textwrap.indent(code, ' ')}",
    "after a comment with quotes": lambda code: f'# """\n!ls\n{code}',
    "Python's prompts": lambda code: ">>> " + code.replace("\n", "\n... "),
    "IPython's prompts": lambda code: "In [1]: " + code.replace("\n", "\n   ...: "),
}


@pytest.mark.parametrize("shape", WRAPPED)
def test_code_is_checked_and_fixed_where_it_stands(project, shape):
    before, after = (WRAPPED[shape](text) for text in (BUG, FIXED))
    write({"n.ipynb": json.dumps(notebook(before))})
    (found,) = findings()
    line = before.split("\n")[found["location"]["row"] - 1]
    assert line[found["location"]["column"] - 1 :] == "torch.ones(4)"
    assert cli("check", "--fix").returncode == 0
    assert json.loads((project / "n.ipynb").read_text()) == notebook(after)


@pytest.mark.parametrize(
    "cell",
    [
        f"%time for i in range(3): {MOVE}",
        f"if a:\n    %time with torch.no_grad(): {MOVE}",
        f"%time --no-raise-error {MOVE}",
        f"time {MOVE}",
        "y = %time torch.ones(1).cuda()",
        "run(torch.ones(1).cuda())",
        "ls = 1\nls -= torch.ones(1).cuda()",
    ],
)
def test_python_among_magics_is_checked(shell, cell):
    ((code, _, row, column),) = check(IMPORTS, cell)
    assert code == "DEV002"
    assert cell.split("\n")[row - 1][column - 1 :].startswith("torch.ones(1).cuda()")
    imports, after = fixed(IMPORTS, cell)
    assert "device = " in imports
    assert after == cell.replace("ones(1).cuda()", "ones(1, device=device)")
    assert accepts(shell, after)


@pytest.mark.parametrize(
    "imports", [" import torch", "%time import torch, \\\n os", ">>> import torch"]
)
def test_fix_adds_no_line_where_ipython_would_misread_it(imports):
    assert fixed(imports, MOVE) == [imports, MOVE]
    (found,) = check_source(json.dumps(notebook(imports, MOVE)), "n.ipynb")
    assert (found.code, found.fix) == ("DEV002", None)


@pytest.mark.parametrize(
    "cell",
    [
        "%timeit x.cuda()",
        "%timeit -qn $n -r2 x.cuda()",
        "r = %timeit -o x.cuda()",
        "%%timeit\nx.cuda()",
    ],
)
def test_code_under_timeit_is_reported_but_not_fixed(cell):
    """An assignment there would make `x` local."""
    cells = ["import torch\nx = torch.ones(1)", cell]
    assert ("DEV002", 3) in [each[:2] for each in check(*cells)]
    assert fixed(*cells) == cells


def test_device_is_not_defined_under_timeit():
    cells = ["import torch", "%%timeit\nimport math", MOVE]
    assert fixed(*cells)[1] == cells[1]


@pytest.mark.parametrize("command", ["%pip install a", "!a", "a = !b", "m?"])
@pytest.mark.parametrize("other", ["", "\nelse:\n    !lscpu"])
def test_port_keeps_commands_under_their_guard(command, other):
    cell = f"if torch.cuda.is_available():\n    {command}\n    m.cuda(){other}"
    book = json.dumps(notebook("import torch\nm = torch.nn.Linear(1, 1)", cell))
    ported = json.loads(fix_source(book, "n.ipynb", select=["DEV101"], unsafe_fixes=True))
    source = "".join(ported["cells"][2]["source"])
    assert source.endswith(f":\n    {command}\n    m.to(device){other}")


def test_device_comes_after_the_code_that_installs_torch():
    cell = "try:\n    import torch\nexcept ImportError:\n    !pip install torch\n    import torch"
    first, second = fixed(cell, MOVE)
    assert (first.startswith(cell), "device = " in first, "cuda" in second) == (True, True, False)


def test_device_is_defined_after_a_timed_import():
    first, second = fixed("%time import torch", MOVE)
    assert (first.startswith("%time import torch\n\ndevice = "), "cuda" in second) == (True, False)
