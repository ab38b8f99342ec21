"""Changes that mean nothing leave the findings as they are, and any edit leaves fixes sound."""

import ast

import cases
from hypothesis import given, settings
from hypothesis import strategies as st

from devlint import check_source, fix_source

quick = settings(max_examples=120, derandomize=True, deadline=None, database=None)
# `ast.unparse` drops comments, and one case is about a comment.
CASES = [case for case in cases.ALL if "comment" not in case.name]
SOURCES = st.sampled_from([case.source for case in CASES])
# Names such as `net` and `lengths` are evidence, and a case that rests on one says so in its title.
RENAMABLE = st.sampled_from([case.source for case in CASES if "by its name" not in case.name])
RANDOM = st.randoms(use_true_random=False)


def grade(fix):
    """Apart from the comments in its way, which make any fix unsafe."""
    return "safe" if fix.message.endswith("it deletes a comment") else fix.applicability


def verdicts(source):
    return sorted((d.code, d.severity, grade(d.fix) if d.fix else "") for d in check_source(source))


def rebuilt(tree):
    return ast.unparse(ast.fix_missing_locations(tree)) + "\n"


@quick
@given(SOURCES, RANDOM)
def test_reformatting(source, random):
    style = random.choice([("(", "(\n"), ("(", "( "), (")", " )"), ("    ", "\t"), (" = ", "=")])
    tree = ast.parse(source)
    for node in ast.walk(tree):
        if ast.get_docstring(node) if isinstance(node, ast.Module) else False:
            node.body[0] = ast.Pass()
    plain = rebuilt(tree)
    changed = plain.replace(*style)
    try:
        is_same = ast.dump(ast.parse(changed)) == ast.dump(ast.parse(plain))
    except SyntaxError:  # The style reached into a string.
        is_same = False
    assert verdicts(changed if is_same else plain) == verdicts(source)


@quick
@given(SOURCES, st.sampled_from(["x.cuda()", "device=x.device", "it's (", "self.device = 1", "é"]))
def test_adding_comments(source, comment):
    plain = rebuilt(ast.parse(source))
    lines = [line if '"""' in line else f"{line}  # {comment}" for line in plain.split("\n")]
    assert verdicts("\n".join(lines)) == verdicts(source)


@quick
@given(RENAMABLE, st.sampled_from(["v", "größe", "_tmp"]))
def test_renaming_variables(source, stem):
    tree = ast.parse(source)
    for function in [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]:
        names = [node for node in ast.walk(function) if isinstance(node, ast.Name)]
        given = {node.arg for node in ast.walk(function) if isinstance(node, ast.arg)}
        outer = [n for n in ast.walk(function) if isinstance(n, ast.Global | ast.Nonlocal)]
        kept = given.union(*(node.names for node in outer))
        local = sorted({node.id for node in names if isinstance(node.ctx, ast.Store)} - kept)
        for node in names:
            if node.id in local:
                node.id = f"{stem}{function.lineno}_{local.index(node.id)}"
    assert verdicts(rebuilt(tree)) == verdicts(source)


@quick
@given(SOURCES, RANDOM)
def test_a_fix_always_parses(source, random):
    tree = ast.parse(source)
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call)]
    for call in random.sample(calls, min(len(calls), 3)):
        other = ast.parse(random.choice(["*rest", "(i for i in x)", "a if b else c", "-x", "None"]))
        call.args[random.randint(0, len(call.args)) :] = [other.body[0].value]
    changed = rebuilt(tree)
    assert "DEV000" not in [each.code for each in check_source(changed)]
    ast.parse(fix_source(changed, unsafe_fixes=True))
