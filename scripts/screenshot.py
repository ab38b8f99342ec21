"""Draws the README's picture from what the command really prints."""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

ROOT = Path(__file__).parents[1]
ARGUMENTS = ["check", "examples/tagger.py"]

environment = {name: value for name, value in os.environ.items() if name != "NO_COLOR"}
done = subprocess.run(
    [sys.executable, "-m", "devlint", *ARGUMENTS],
    cwd=ROOT,
    env=environment | {"FORCE_COLOR": "1"},
    stdout=subprocess.PIPE,
    text=True,
)
console = Console(record=True, width=80, file=io.StringIO())
console.print(Text.from_ansi(f"$ devlint {' '.join(ARGUMENTS)}\n{done.stdout.rstrip()}"))
picture = console.export_svg(title="devlint", unique_id="devlint")
# Without the web fonts, showing it fetches nothing.
picture = re.sub(r"\s*@font-face \{.*?\}", "", picture, flags=re.DOTALL)
(ROOT / "docs" / "check.svg").write_text(picture, encoding="utf-8")
