"""Loads `fixtures/excuses/NAME.txt`: a program that an excuse spares, and a bug that it must not.

Each starts with `== spared` or `== bug`, and has one line marked `# excused: CODE` or
`# expect: CODE`. Other files of its project follow, each after `-- PATH`, and then `>>> driver`.
The first file is `main.py`, unless it has a `-- PATH` too. See `cpu-branch.txt` for an example,
and `cases.py` for drivers and for the imports that each file gets.
"""

import re
from typing import NamedTuple

from cases import FIXTURES, PRELUDE

FOLDER = FIXTURES / "excuses"


class Program(NamedTuple):
    files: dict[str, str]
    driver: str
    path: str  # With `row`, where the mark is.
    row: int
    code: str


def names():
    return sorted(path.stem for path in FOLDER.glob("*.txt"))


def load(name):
    """The spared program and the bug."""
    _, spared, bug = re.split(r"(?m)^== (?:spared|bug)\n", (FOLDER / f"{name}.txt").read_text())
    return _program(spared), _program(bug)


def _program(text):
    text, _, driver = text.partition(">>> ")
    first, *rest = re.split(r"(?m)^-- (\S+)\n", text)
    texts = {"main.py": first} if first else {}
    texts |= dict(zip(rest[::2], rest[1::2], strict=True))
    files = {path: PRELUDE * path.endswith(".py") + each for path, each in texts.items()}
    (mark,) = (
        (path, row, found[1])
        for path, each in files.items()
        for row, line in enumerate(each.split("\n"), 1)
        if (found := re.search(r"# (?:excused|expect): (\w+)", line))
    )
    return Program(files, driver.strip(), *mark)
