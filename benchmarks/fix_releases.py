"""Apply every fix to a copy of the mature releases, and check that none did visible harm.

Unsafe fixes are included. Files must compile, ruff must find no new undefined name, and a second
run must change nothing.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from linter import devlint
from wheels import MATURE, unpacked_all


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*.py")}


def undefined_names(root):
    options = ["--isolated", "--no-cache", "--ignore-noqa", "--select=F821", "--output-format=json"]
    done = subprocess.run(
        [sys.executable, "-m", "ruff", "check", *options, root], stdout=subprocess.PIPE
    )
    return Counter((each["filename"], each["message"]) for each in json.loads(done.stdout))


def main():
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for folder in unpacked_all(MATURE):
            shutil.copytree(folder, root / folder.name)
        before, undefined = contents(root), undefined_names(root)
        devlint("fix", "--apply", "--unsafe-fixes", "--isolated", root)
        after = contents(root)
        changed = [path for path in after if after[path] != before[path]]
        for path in changed:
            compile(after[path], path, "exec")
        new = undefined_names(root) - undefined
        devlint("fix", "--apply", "--unsafe-fixes", "--isolated", root)
        again = [path for path, data in contents(root).items() if data != after[path]]
    print(f"{len(changed)} files changed, and all of them compile")
    print(f"{new.total()} new undefined names", *new)
    print(f"{len(again)} files changed by a second run", *again)
    sys.exit(bool(new or again))


if __name__ == "__main__":
    main()
