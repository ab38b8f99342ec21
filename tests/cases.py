"""Loads the programs in `fixtures`: whole files, and the snippets in `snippets/*.txt`.

A snippet starts with `== title`. A faulty one's ends as in `[warning unsafe]`: its severity, and
`safe`, `unsafe` or `advice` for its fix. Then comes a program, or just the body of a `forward`,
with `# expect: CODE` on the faulty line. It gets the imports in `PRELUDE`, and is checked with the
default rules and the one that its file is named after.

A last line such as `>>> M(Model())(R(3, 4))` is its driver, which runs it and isn't checked. There
`d` is the device, `M` moves a module, `R(3, 4)` is a random tensor, and `T([1, 2])` a given one.
"""

import json
import re
import textwrap
from typing import NamedTuple

from support import ROOT

FIXTURES = ROOT / "tests" / "fixtures"
PRELUDE = """\
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader
"""
_MODEL = """
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(4, 4)
        self.gru = nn.GRU(4, 4, num_layers=2)

    def forward(self, x):
"""


class Case(NamedTuple):
    name: str
    source: str
    driver: str
    expected: dict[int, str]  # The code to report, by row.
    grade: str = ""  # For a snippet: its severity, and `safe`, `unsafe` or `advice`.
    failing_rows: tuple[int, ...] = ()  # Those marked `# fails here`.

    @property
    def select(self):
        return ["DEV0", *re.findall(r"^DEV\d+", self.name.upper())]


def _case(name, marked, driver, grade=""):
    rows = list(enumerate(marked.splitlines(), 1))
    expected = {row: mark[1] for row, line in rows if (mark := re.search(r"# expect: (\w+)", line))}
    source = re.sub(r" +# (expect: \w+|fails here)", "", marked)
    failing_rows = tuple(row for row, line in rows if "# fails here" in line)
    return Case(name, source, driver, expected, grade, failing_rows)


def _files():
    drivers = json.loads((FIXTURES / "drivers.json").read_text())
    for path in sorted([*FIXTURES.glob("bugs/*.py"), *FIXTURES.glob("clean/*.py")]):
        name = path.relative_to(FIXTURES).as_posix()
        yield _case(name, path.read_text(), drivers.get(name))


def _snippets():
    for path in sorted(FIXTURES.glob("snippets/*.txt")):
        for block in re.split(r"(?m)^== ", path.read_text())[1:]:
            heading, _, rest = block.partition("\n")
            title, _, grade = heading.rstrip("]").partition(" [")
            code, _, driver = rest.partition(">>> ")
            if not re.search(r"(?m)^(class|def|import|from) ", code):
                code = _MODEL + textwrap.indent(code, " " * 8)
            driver = driver.strip() or "M(Model())(R(3, 4))"
            yield _case(f"{path.stem}: {title}", PRELUDE + code, driver, grade)


FILES = list(_files())
SNIPPETS = list(_snippets())
ALL = FILES + SNIPPETS


def name_of(case):
    return case.name
