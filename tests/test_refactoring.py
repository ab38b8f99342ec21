"""Verdicts rest on what code means: not on its length, its words, or the files that it is in."""

import ast
import os
from functools import cache
from itertools import permutations

import cases
import pytest
from sampling import sample_and_rest, slow
from support import BUG, write

from devlint import check_paths, check_source
from devlint.engine.run import Run
from devlint.settings import Resolver

# `ast.unparse` drops comments, and one case is about a comment.
CASES = [case for case in cases.ALL if "comment" not in case.name]
IMPORTS = (ast.Import, ast.ImportFrom)
BYSTANDERS = """
NOTES = "xla fabric accelerator set_default_device(d) collate_fn= x.cuda() .to(device) is_cuda"


def describe_plot(axes, style):
    "Call torch.set_default_device(device) or model.cuda() first."
    axes.set_xlabel("torch.cuda.is_available(), map_location=, register_buffer(")
    style.device = style.mask = style.table = style.scale = None
"""


def verdicts(found):
    return sorted((each.code, each.severity) for each in found)


@cache
def plain_verdicts(source):
    return verdicts(check_source(source))


def names_in(*trees, context=ast.Load):
    nodes = (node for tree in trees for node in ast.walk(tree))
    return {node.id for node in nodes if isinstance(node, ast.Name) and type(node.ctx) is context}


def bound_in(tree):
    parameters = {node.arg for node in ast.walk(tree) if isinstance(node, ast.arg)}
    return parameters | names_in(tree, context=ast.Store)


def padded(tree):
    filler = ast.parse("assert 2\npadding_ = 1\n" * 100).body
    for node in [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]:
        node.body[-1:-1] = filler
    return ast.unparse(tree)


def parenthesised(tree):
    for node in reversed(list(ast.walk(tree))):
        if isinstance(node, ast.Assign | ast.AugAssign | ast.Return | ast.Expr) and node.value:
            node.value = ast.Name(f"((\n{ast.unparse(node.value)}\n))")
    return ast.unparse(tree)


def aliased(tree):
    """Each imported name gets a meaningless one."""
    aliases, rebound = {}, bound_in(tree)
    for node in [node for node in ast.walk(tree) if isinstance(node, IMPORTS)]:
        for each in list(node.names):
            name = each.asname or each.name.partition(".")[0]
            if name not in {"*", *rebound} and getattr(node, "module", "") != "__future__":
                if not each.asname and "." in each.name:
                    node.names.append(each := ast.alias(name))
                each.asname = aliases.setdefault(name, f"i{len(aliases)}_")
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            node.id = aliases.get(node.id, node.id)
    return ast.unparse(tree)


def with_bystanders(tree):
    return f"{ast.unparse(tree)}\n{BYSTANDERS}"


@pytest.mark.parametrize("edit", [padded, parenthesised, aliased, with_bystanders])
@pytest.mark.parametrize("chosen", sample_and_rest(CASES, 80))
def test_edit_that_keeps_the_meaning(edit, chosen):
    after = [(case, verdicts(check_source(edit(ast.parse(case.source))))) for case in chosen]
    changed = {
        case.name: (plain_verdicts(case.source), found)
        for case, found in after
        if found != plain_verdicts(case.source)
    }
    assert changed == {}


def split(source, hops):
    """Move the first definition to another file, if it is used and needs only the imports."""
    body = ast.parse(source).body
    imports = [node for node in body if isinstance(node, IMPORTS)]
    rest = [node for node in body if node not in imports]
    moved = next((n for n in rest if isinstance(n, ast.FunctionDef | ast.ClassDef)), None)
    if moved is None:
        return None
    rest.remove(moved)
    defined = names_in(*rest, context=ast.Store) | {getattr(node, "name", "") for node in rest}
    if moved.name not in names_in(*rest) or (names_in(moved) - bound_in(moved)) & defined:
        return None
    head = ast.unparse(imports)
    return {
        "part0.py": f"{head}\n{ast.unparse(moved)}\n",
        **{f"part{n + 1}.py": f"from part{n} import {moved.name}\n" for n in range(hops)},
        "m.py": f"{head}\nfrom part{hops} import {moved.name}\n{ast.unparse(rest)}\n",
    }


SPLITTABLE = [case for case in CASES if split(case.source, 0)]
# A gap of DEV008 that docs/accuracy.md lists: these need the class and its caller in one file.
FOUND_IN_ONE_FILE_ONLY = {
    "bugs/constructor_tensor_in_arithmetic.py",
    "bugs/table_read_from_argument_object.py",
    "objects: an object's table is read two calls away",
}


def test_enough_fixtures_can_be_split():
    assert sum(bool(case.expected) for case in SPLITTABLE) >= 10


@pytest.mark.parametrize("hops", [0, slow(3)], ids=["imported", "re-exported"])
@pytest.mark.parametrize("case", SPLITTABLE, ids=cases.name_of)
def test_moving_a_definition_to_another_file(request, project, case, hops):
    if case.name in FOUND_IN_ONE_FILE_ONLY:
        request.applymarker(pytest.mark.xfail(reason="a known gap", strict=True))
    write(split(case.source, hops))
    assert {d.code for d in check_paths(".")} == {code for code, _ in plain_verdicts(case.source)}


def places(found):
    return [f"{os.path.basename(each.filename)} {each.code} {each.severity}" for each in found]


# The function at the far end, what each link passes on, and what the model does with the chain.
CHAINS = {
    "result": ("return torch.ones(4)", "x", "x + {}(x)"),
    "requirement": ("return x + y", "x, y", "{}(x, torch.ones(4))"),
}


def model(call):
    return BUG.replace("x + torch.ones(4)", call)


@pytest.mark.parametrize("order", [slow(1), -1], ids=["callee first", "caller first"])
@pytest.mark.parametrize("carried", CHAINS)
def test_long_chain_of_calls(carried, order):
    end, given, use = CHAINS[carried]
    links = [f"def f{n + 1}({given}):\n    return f{n}({given})\n" for n in range(3000)]
    parts = [f"def f0({given}):\n    {end}\n", *links, model(use.format("f3000"))]
    assert verdicts(check_source("".join(parts[::order]))) == [("DEV001", "error")]


@pytest.mark.parametrize("link", ["wrapper", "re-export"])
@pytest.mark.parametrize("carried", CHAINS)
def test_long_chain_of_files(project, carried, link):
    end, given, use = CHAINS[carried]
    wrapper = f"import part{{}} as inner\ndef f({given}):\n    return inner.f({given})\n"
    text = wrapper if link == "wrapper" else "from part{} import f\n"
    write({f"part{n + 1}.py": text.format(n) for n in range(60)})
    write({"part0.py": f"import torch\ndef f({given}):\n    {end}\n"})
    write({"m.py": "from part60 import f\n" + model(use.format("f"))})
    assert places(check_paths("m.py")) == places(check_paths(".")) == ["m.py DEV001 error"]


def test_long_chain_of_base_classes(project):
    link = "import part{}\nclass Base(part{}.Base): pass\n"
    write({f"part{n + 1}.py": link.format(n, n) for n in range(60)})
    write({"part0.py": "from torch.nn import Module as Base\n"})
    write({"m.py": "from part60 import Base\n" + BUG.replace("nn.Module", "Base")})
    assert places(check_paths(".")) == ["m.py DEV001 error"]


# Functions that call each other, by name.
CYCLES = {
    "recursion": {"a": "return a(x, n - 1) if n else torch.ones(4)"},
    "mutual recursion": {
        "a": "return b(x, n - 1) if n else torch.ones(4)",
        "b": "return a(x, n - 1)",
    },
    "ring of three": {
        "a": "return b(x, n - 1)",
        "b": "return c(x, n - 1) if n else a(x, n - 2)",
        "c": "return a(x, n - 1) if n else torch.ones(4)",
    },
    "two rings": {
        "a": "return b(x, n - 1) if n > 2 else c(x, n - 1)",
        "b": "return a(x, n - 1) if n else torch.ones(4)",
        "c": "return a(x, n - 1) if n else torch.zeros(4, device=x.device)",
    },
}


def with_its_model(name, body):
    user = model(f"x + {name}(x, x.ndim)").replace("Model", f"Model{name.upper()}")
    return f"{user}\ndef {name}(x, n):\n    {body}\n"


@pytest.mark.parametrize("cycle", CYCLES)
def test_recursion_in_any_order_of_definition(cycle):
    outcomes = set()
    for order in permutations(CYCLES[cycle].items()):
        source = "".join(with_its_model(*each) for each in order)
        lines = source.splitlines()
        found = [(d.code, d.severity, lines[d.location.row - 1]) for d in check_source(source)]
        outcomes.add(tuple(sorted(found)))
    (outcome,) = outcomes
    assert {each[:2] for each in outcome} == {("DEV001", "warning")}  # No call decides `n`.


@pytest.mark.parametrize("cycle", [name for name in CYCLES if name != "recursion"])
def test_import_cycle_in_any_order_of_checking(project, cycle):
    bodies = CYCLES[cycle]
    for name, body in bodies.items():
        imports = "".join(f"from {other} import {other}\n" for other in bodies if other != name)
        write({f"{name}.py": with_its_model(name, body) + imports})
    alone = {name: check_paths(f"{name}.py") for name in bodies}
    # One defect is reported in one file: that which makes the tensor.
    assert {name: set(verdicts(found)) for name, found in alone.items()} == {
        name: {("DEV001", "warning")} if "torch.ones" in body else set()
        for name, body in bodies.items()
    }
    for order in permutations(bodies):
        run = Run(Resolver())
        results = run.check([run.task(str(project / f"{name}.py")) for name in order])
        assert [result.diagnostics for result in results] == [alone[name] for name in order]
