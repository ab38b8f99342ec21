"""What the analysis takes a value to be, wherever a program passes it to `reveal_device`."""

import os
import re

import programs
import pytest
from cases import name_of
from printed_summary import show_summary, show_value
from support import write

from devlint import check_paths, ir
from devlint.flow.values import MAX_DEPTH, MAX_SET, widenings


def marks(files, label):
    return [
        f"{path}:{row} {mark[1]}"
        for path, text in files.items()
        for row, line in enumerate(text.splitlines(), 1)
        if (mark := re.search(f"# {label}: (.+)", line))
    ]


def revealed(analysis, path):
    for summary in analysis.summaries(path):
        function = summary.function
        for at, op in enumerate(function.code.ops):
            if isinstance(op, ir.Call) and function.callee(op) == "reveal_device":
                (span,) = analysis.files.spans(function.module.path, function.index, at)
                yield f"{path}:{span.start.row} {show_value(summary.value(op.arguments[0], at))}"


@pytest.mark.parametrize("program", programs.load("values.txt"), ids=name_of)
def test_values_and_findings(project, program):
    files, analysis = programs.with_imports(program), programs.Analysis()
    write(files)
    values = [line for path in files for line in revealed(analysis, path)]
    assert sorted(values) == sorted(marks(files, "revealed")) != []

    # To the rules, `reveal_device` would be unseen code that may keep or move its argument.
    write({path: re.sub(r"reveal_device\(.*", "pass", text) for path, text in files.items()})
    found = [f"{os.path.relpath(d.filename)}:{d.location.row} {d.code}" for d in check_paths(".")]
    assert sorted(found) == sorted(marks(files, "expect"))


@pytest.mark.parametrize("program", programs.load("programs.txt"), ids=name_of)
def test_program_of_several_files(project, program):
    write(program.files)
    found = [f"{os.path.relpath(d.filename)}:{d.location.row} {d.code}" for d in check_paths(".")]
    assert sorted(found) == sorted(marks(program.files, "expect"))


@pytest.mark.parametrize("program", programs.load("summaries.txt"), ids=name_of)
def test_summaries(project, program):
    write(programs.with_imports(program))
    _, *summaries = programs.Analysis().summaries("m.py")
    assert "".join(map(show_summary, summaries)).strip() == program.printed


@pytest.mark.parametrize(
    ("bound", "limit", "body"),
    [
        ("sequence", MAX_SET, lambda n: f"[{'x, ' * n}]"),
        ("depth", MAX_DEPTH, lambda n: "[" * n + "x" + "]" * n),
        ("path", MAX_DEPTH, lambda n: "x" + "['key']" * n),
        ("set", MAX_SET, lambda n: " + ".join(["torch.ones(2)"] * n)),
    ],
)
def test_each_widening_is_counted(project, bound, limit, body):
    for size, is_lossy in ((limit, False), (limit + 1, True)):
        write({"m.py": f"import torch\ndef f(x):\n    return {body(size)}\n"})
        before = widenings[bound]
        programs.Analysis().summaries("m.py")
        assert (widenings[bound] > before) == is_lossy
