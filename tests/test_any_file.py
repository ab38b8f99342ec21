"""Odd files get the same finding and fix as plain ones, and bad ones a DEV000."""

import random
from dataclasses import replace
from itertools import pairwise

import pytest
from sampling import mostly_slow
from support import BUG, FIXED, cli, findings, reported, write

from devlint import check_source, fix_source
from devlint.rules.fixes import editor
from devlint.source.text import splice

RETURN = "        return x"


def before_return(code):
    return lambda text: text.replace(RETURN, code + RETURN)


def before_return_on_its_line(code):
    return lambda text: text.replace("return x", f"{code}; return x")


SHAPES = {
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "mixed line ends": lambda text: text.replace("\n", "\r\n", 2).replace(":\n", ":\r"),
    "BOM": lambda text: "\ufeff" + text,
    "coding line": lambda text: f"# coding: latin-1\n# é\n{text}".encode("latin-1"),
    "Shift JIS": lambda text: f"# coding: shift_jis\n# 表\n{text}".encode("shift_jis"),
    "Emacs coding line": lambda text: f"# coding: latin-1-unix\n# é\n{text}".encode("latin-1"),
    "coding line and CR": lambda text: f"#!x\r# coding: cp1252\r# €\r{text}".encode("cp1252"),
    "tabs": lambda text: text.replace("    ", "\t"),
    "form feeds": lambda text: text.replace("class", "\f\n\fclass").replace(" + ", " +\f"),
    "no final newline": str.rstrip,
    "non-ASCII": before_return("        größe = '😀表'; 'x\u2028y\x85'\n"),
    "non-ASCII on the line": lambda text: text.replace(RETURN, "        '😀\u2028'; return x"),
    "spaced except": before_return("        try: pass\n        except A : pass\n"),
    "backslash": lambda text: text.replace(" + ", " + \\\n  "),
    "long sum": before_return("        y = " + " + ".join("1" * 400) + "\n"),
    "many elifs": before_return("        if a: pass\n" + "        elif a: pass\n" * 400),
    "type parameters": lambda text: text.replace("forward(", "forward[T = int](") + "\ntype A = B",
    "nested quotes": before_return('        y = f"{a["b"]}"\n'),
    "template string": before_return('        y = t"{a}"\n'),
    "bare exception list": before_return("        try: pass\n        except A, B: pass\n"),
    "newer strings on the line": before_return_on_its_line('y = t"é{a}", f"{a["é"]!r}"'),
    "type alias on the line": before_return_on_its_line("type É[T = int] = B"),
    "exception group": before_return("        try: pass\n        except* A: pass\n"),
}
ENCODED = ("coding line", "Shift JIS", "Emacs coding line", "coding line and CR")


@pytest.mark.parametrize("shape", SHAPES)
def test_same_finding_and_fix(project, shape):
    before, after = (SHAPES[shape](text) for text in (BUG, FIXED))
    path = project / "a [b] ü" / "m (1).py"
    path.parent.mkdir()
    path.write_bytes(before if isinstance(before, bytes) else before.encode())
    assert [(f["code"], f["severity"]) for f in findings()] == [("DEV001", "error")]
    assert cli("fix", "--apply").returncode == 0
    assert path.read_bytes() == (after if isinstance(after, bytes) else after.encode())


def test_new_line_ends_like_its_neighbours(project):
    source = BUG.replace("ones(4)", "ones(\n            4,\n        )")
    write({"m.py": source.replace("\n", "\r\n").encode()})
    cli("fix", "--apply")
    expected = source.replace("4,\n", "4,\n            device=x.device,\n")
    assert (project / "m.py").read_bytes() == expected.replace("\n", "\r\n").encode()


BAD = {
    "syntax error": (BUG + "def (", "Syntax error"),
    "null byte": (BUG + "\0", "null byte"),
    "undecodable": (BUG.encode() + b"# \xff", "0xff"),
    "unknown encoding": ("# coding: nope\n" + BUG, "nope"),
    "encoding of bytes": ("# coding: hex\n" + BUG, "`hex` is not an encoding"),
    "undeclared encoding": (f"# é\n{BUG}".encode("latin-1"), "missing encoding declaration"),
    "UTF-16": (BUG.encode("utf-16"), "save the file as UTF-8"),
    "BOM and another encoding": ("\ufeff# coding: latin-1\n" + BUG, "encoding problem"),
    "brackets": (BUG.replace("4", "(" * 5000 + "4" + ")" * 5000), "nested"),
    "brackets on many lines": (BUG.replace("4", "(\n" * 150 + "4" + ")" * 150), "nested"),
    "brackets in an f-string": (BUG.replace("4", "f'{" + "(" * 5000 + ")" * 5000 + "}'"), "nested"),
    "sum": (BUG.replace("4", "+".join("1" * 20_000)), "nested"),
    "sum on many lines": (BUG.replace("4", "\n+".join("1" * 20_000)), "nested"),
    "attributes": (BUG.replace("4", "x" + ".a" * 20_000), "nested"),
    "adjacent strings": (BUG.replace("4", "'a'\n" * 5000), "nested"),
    "elifs": (before_return("        if a: b\n" + "        elif a: b\n" * 5000)(BUG), "nested"),
    "size": (BUG + "#" * 5_000_000, "Too large"),
}


def cap_memory_and_time():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


@pytest.mark.parametrize("kind", mostly_slow(BAD, 5))
def test_bad_file_is_reported_and_the_run_goes_on(project, kind):
    content, cause = BAD[kind]
    write({"bad.py": content, "good.py": BUG})
    before = (project / "bad.py").read_bytes()
    (found,) = findings("bad.py", preexec_fn=cap_memory_and_time)
    assert found["code"] == "DEV000"
    assert cause in found["message"]

    assert cli("fix", "--apply", preexec_fn=cap_memory_and_time).returncode == 1
    assert (project / "bad.py").read_bytes() == before
    assert (project / "good.py").read_text() == FIXED


def test_deep_function_in_an_imported_file(project):
    deep = "import torch\ndef f():\n    return torch.ones(" + "\n+".join("1" * 2500) + ")"
    write({"deep.py": deep, "m.py": "from deep import f\n" + BUG + "        f()\n"})
    write({"n.py": "from deep import f\n" + BUG.replace("return", "f(); return")})
    assert reported("n.py", preexec_fn=cap_memory_and_time) == ["n.py:8 DEV001"]


PADDING = "".join(f"def f{n}():\n    return {n}\n" for n in range(120))
LONG_FILE_TRAPS = [
    'def g():\n    return """\ndef forward(self):\nclass A:\n"""  # it\'s\n',
    "def g():\n    return (1,\n2)\n",
    "def g():\n    return 1 + \\\n2\n",
    "def g(a=')', b=lambda: 1,\n):\n# comment\n    pass\n",
    "def g(): return {1:\n    2}\n",
    "if a:\n    async def g():\n        import os\nelse:\n    g = '#'\n",
]


@pytest.mark.parametrize("trap", LONG_FILE_TRAPS)
def test_same_fix_among_awkward_definitions(trap):
    assert fix_source(PADDING + trap + BUG + trap) == PADDING + trap + FIXED + trap


@pytest.mark.parametrize("shape", [name for name in SHAPES if name not in ENCODED])
def test_same_fix_in_a_long_file(shape):
    assert fix_source(SHAPES[shape](PADDING + BUG)) == SHAPES[shape](PADDING + FIXED)


def test_long_file_with_a_syntax_error_is_never_fixed():
    source = PADDING.replace("return 7\n", "return 7 +\n") + BUG
    assert [(each.code, each.location.row) for each in check_source(source)] == [("DEV000", 16)]
    assert fix_source(source) == source


@pytest.mark.parametrize("head", ["", "import torch\n"], ids=["without torch", "with torch"])
def test_syntax_error_deep_in_a_long_file_without_findings(head):
    assert check_source(head + PADDING) == []
    source = head + PADDING.replace("return 100\n", "return 100 +\n")
    row = source.splitlines().index("    return 100 +") + 1
    assert [(each.code, each.location.row) for each in check_source(source)] == [("DEV000", row)]


@pytest.mark.parametrize("padding", ["", PADDING], ids=["short", "long"])
def test_fix_that_would_not_parse_is_dropped(monkeypatch, padding):
    edits, spoiled = editor.Editor.edits, []

    def faulty(*given):
        spoiled.append(given)
        return [replace(edit, content=edit.content + " + *") for edit in edits(*given)]

    monkeypatch.setattr(editor.Editor, "edits", faulty)
    assert fix_source(padding + BUG) == padding + BUG
    assert spoiled


@pytest.mark.parametrize("line", ["{}; \\\nz = 1", "z = 1; \\\n  {}", "{} \\\n\nz = 1"])
def test_statement_beside_a_backslash(line):
    source = "import torch\n" + line.format("y = torch.ones(1).cuda()")
    assert [each.code for each in check_source(source)] == ["DEV002"]


@pytest.mark.parametrize("row", ["[{}, 0.5],", "[1, 1],"], ids=["distinct", "alike"])
@pytest.mark.parametrize(
    ("old", "new", "edits"),
    [
        ("torch.tensor([{}])", "torch.tensor([{}], device=x.device)", 1),
        (
            "torch.cuda.FloatTensor([{}])",
            "torch.tensor([{}], dtype=torch.float32, device=x.device)",
            2,
        ),
    ],
)
def test_fix_of_a_long_table_touches_only_its_ends(row, old, new, edits):
    rows = "".join(f"\n            {row.format(n)}  # row" for n in range(300)) + "\n        "
    source, fixed = (BUG.replace("torch.ones(4)", each.format(rows)) for each in (old, new))
    (found,) = check_source(source)
    assert len(found.fix.edits) == edits
    assert fix_source(source, unsafe_fixes=True) == fixed


@pytest.mark.parametrize("seed", range(20))
def test_differences_of_long_code_give_the_new_code_and_never_touch(seed):
    chance = random.Random(seed)
    words = [f"{chance.randrange(30)}," for _ in range(chance.choice([100, 1000]))]
    old = "".join(words)
    for _ in range(4):
        at = chance.randrange(len(words) + 1)
        words[at : at + chance.choice([0, 1, 300])] = ["a."] * chance.choice([0, 1, 500])
    spans = list(editor._differences(old, "".join(words)))
    assert splice(old, spans) == "".join(words)
    assert all(first[1] < second[0] for first, second in pairwise(spans))
