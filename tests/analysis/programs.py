"""Loads the programs in `fixtures/analysis`, and opens them as the analysis does."""

import os
import re
from typing import NamedTuple

from cases import FIXTURES

from devlint.engine.files import ProjectFiles
from devlint.flow.solver import Solver
from devlint.project.imports import Project
from devlint.project.roles import Extensions

PRELUDE = "import torch\nfrom torch import nn\n"


class Program(NamedTuple):
    name: str
    files: dict[str, str]
    printed: str


def load(name):
    """`== title`, the text of `m.py`, any others after `-- path`, and perhaps `-- printed`."""
    found = []
    for block in re.split(r"(?m)^== ", (FIXTURES / "analysis" / name).read_text())[1:]:
        title, _, rest = block.partition("\n")
        parts = ["m.py", *re.split(r"(?m)^-- (.+)\n", rest)]
        files = dict(zip(parts[::2], parts[1::2], strict=True))
        printed = files.pop("printed", "").strip()
        found.append(Program(title, files, printed))
    return found


def with_imports(program):
    return {path: PRELUDE + text for path, text in program.files.items()}


class Analysis:
    def __init__(self):
        self.files = ProjectFiles(None)
        self.project, self.solver = Project(self.files), Solver(self.files, Extensions())

    def summaries(self, path):
        """One for each function of a file, starting with its top level."""
        module = self.project.load(os.path.abspath(path))
        functions = map(module.function, range(len(module.code.functions)))
        found = [self.solver.summary(each) for each in functions if each.outermost is each]
        for summary in found:
            found += summary.closures.values()
        return found
