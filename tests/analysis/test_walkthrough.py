"""What `docs/architecture.md` shows is what devlint does, and its recipes work."""

import ast
import os
import re
import shutil
import sys
from pathlib import Path

import programs
from printed_ir import show
from printed_summary import show_summary
from support import BUG, ROOT, cli, write

from devlint.ir.lowering import lower

PAGE = (ROOT / "docs" / "architecture.md").read_text(encoding="utf-8")


def block(heading):
    """The first code block after a heading."""
    return re.search(rf"# {heading}\n.*?```\w+\n(.*?)```", PAGE, re.DOTALL)[1]


def extended_copy():
    """A copy of the package to edit, and how to run it."""
    package = Path(shutil.copytree(ROOT / "src" / "devlint", "copy/devlint"))
    environment = os.environ | {"PYTHONPATH": os.path.abspath("copy")}
    return package, {"command": (sys.executable, "-m", "devlint"), "env": environment}


def test_every_stage(project):
    source = block("One program's path")
    write({"model.py": source})
    assert show(lower(ast.parse(source))[0]).strip() == block("IR").strip()
    _, *summaries = programs.Analysis().summaries("model.py")
    assert "".join(map(show_summary, summaries)) == block("Summary")
    assert cli("check", "--output-format", "concise").stdout.startswith(block("Finding"))
    assert block("Fix") in cli("fix", "--unsafe-fixes").stdout


def test_adding_a_rule(project):
    package, run = extended_copy()
    (package / "rules" / "dev190_noise_on_cpu.py").write_text(block("Adding a rule"))
    write({"model.py": BUG.replace("ones", "randn")})
    assert "draws on the CPU for `x`" in cli("check", "--select=DEV190", "model.py", **run).stdout
    assert "randn(4).to(x.device)" in cli("fix", "--select=DEV190", "model.py", **run).stdout


def test_adding_an_excuse(project):
    package, run = extended_copy()
    write({"model.py": BUG.replace("return", "if self.debug:\n            return")})
    assert "error[DEV001]" in cli("check", "-n", "model.py", **run).stdout
    with open(package / "verdicts" / "excuses" / "branches.py", "a") as file:
        file.write(block("Adding an excuse"))
    told = cli("explain", "model.py:8", **run).stdout
    assert "warning[DEV001]" in told
    assert "model.py:7:12: it is no error because of debug-only" in told


def test_adding_a_signature(project):
    package, run = extended_copy()
    call = "ourlib.ops.attend(x, torch.ones(4), 0.5).to(x.device)"
    write({"model.py": "import ourlib\n" + BUG.replace("x + torch.ones(4)", call)})
    assert "error[DEV001]" not in cli("check", "model.py", **run).stdout

    table, opening = package / "knowledge" / "signatures.py", "SIGNATURES = {\n"
    table.write_text(
        table.read_text().replace(opening, opening + block("Adding a library signature"))
    )
    assert "error[DEV001]" in cli("check", "model.py", **run).stdout
