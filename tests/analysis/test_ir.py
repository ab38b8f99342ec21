"""The IR is plain data that says what a file means, and nothing of how it is laid out."""

import ast
import marshal

import cases
import programs
import pytest
from printed_ir import show

from devlint import ir
from devlint.ir.code import from_plain, to_plain
from devlint.ir.lowering import lower

SNAPSHOTS = programs.load("ir.txt")
SOURCES = [each.files["m.py"] for each in SNAPSHOTS] + [case.source for case in cases.ALL]


def lowered(source):
    return lower(ast.parse(source))[0]


@pytest.mark.parametrize("program", SNAPSHOTS, ids=cases.name_of)
def test_snapshot(program):
    assert show(lowered(program.files["m.py"])).strip() == program.printed


def test_snapshots_show_every_operation():
    functions = [code for each in SNAPSHOTS for code in lowered(each.files["m.py"]).functions]
    kinds = {each for each in vars(ir).values() if type(each) is type and each.__base__ is ir.Op}
    assert {type(op) for code in functions for op in code.ops} == kinds


def test_comments_and_layout_leave_no_trace():
    for source in SOURCES:
        lines = ast.unparse(ast.parse(source)).replace("    ", "\t").splitlines()
        assert lowered("".join(f"\n{line}  # x.cuda()\n" for line in lines)) == lowered(source)


def test_round_trip_through_plain_data():
    for code in map(lowered, SOURCES):
        # Named tuples equal plain ones, and 1 equals True, but they print differently.
        assert repr(from_plain(marshal.loads(marshal.dumps(to_plain(code))))) == repr(code)
