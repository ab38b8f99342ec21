"""`check --watch`."""

import json
import os
import re
import signal
import subprocess
import threading
from contextlib import contextmanager

from support import BUG, DEVLINT, FIXED, ROOT, interruptible, write

CALLER = "from helpers import four\n" + BUG.replace("torch.ones(4)", "four()")
HELPER = "import torch\ndef four():\n    return torch.ones(4)\n"


@contextmanager
def watching(*arguments):
    """Gives a function that saves files and waits for a line of output."""
    command = [DEVLINT, "check", "--watch", "--output-format", "concise", *arguments]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, preexec_fn=interruptible, **options) as process:
        deadline = threading.Timer(120, process.kill)
        deadline.start()

        def after(files, wanted):
            write(files)
            seen = []
            for line in process.stdout:
                seen.append(line)
                if wanted in line:
                    return seen
            raise AssertionError(seen)

        try:
            yield after
        finally:
            process.send_signal(signal.SIGINT)
            rest = process.stdout.read()
            deadline.cancel()
    assert (process.returncode, "Traceback" in rest) == (130, False)


def test_follows_files_and_settings(project):
    write({"m.py": BUG})
    with watching() as after:
        after({}, "m.py:7:20: error[DEV001]")
        after({}, "Watching for file changes")
        after({"m.py": FIXED}, "All checks passed!")
        after({"new/n.py": BUG}, "new/n.py:7:20")
        after({"devlint.toml": "ignore = ["}, "not valid TOML")
        after({"devlint.toml": 'ignore = ["DEV001"]'}, "All checks passed!")
        os.remove("devlint.toml")
        after({}, "Found 1 error")
        after({".gitignore": "*.py"}, "no Python files found")


def test_follows_an_import_from_outside_the_paths(project):
    write({"m.py": CALLER, "helpers.py": HELPER.replace("torch.ones(4)", "4")})
    with watching("m.py") as after:
        after({}, "All checks passed!")
        after({"helpers.py": HELPER}, "m.py:8:")


def test_with_fix(project):
    write({"m.py": FIXED})
    with watching("--fix") as after:
        after({}, "All checks passed!")
        after({"m.py": BUG}, "Fixed 1 finding")
    assert (project / "m.py").read_text() == FIXED


def test_documented_vs_code_task_reads_the_output(project):
    page = (ROOT / "docs" / "editors.md").read_text(encoding="utf-8")
    (task,) = json.loads(re.search(r"```json\n(.*?)```", page, re.DOTALL)[1])["tasks"]
    pattern, background = (task["problemMatcher"][key] for key in ("pattern", "background"))
    write({"a b/m.py": BUG})
    with watching(*task["command"].split()[2:]) as after:
        lines = after({}, "Watching")
    assert re.search(background["beginsPattern"], lines[0])
    assert re.search(background["endsPattern"], lines[-1])
    found = re.match(pattern["regexp"], lines[1])
    parts = [found[pattern[key]] for key in ("file", "line", "column", "severity", "code")]
    assert parts == ["a b/m.py", "7", "20", "error", "DEV001"]
