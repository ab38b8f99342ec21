"""devlint as users get it: from a wheel, from a git URL and through pre-commit."""

import json
import shutil
import subprocess
import sys

import pytest
from support import BUG, FIXED, ROOT, cli, git, notebook, write

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository with the working tree's present state as its one commit."""
    folder = tmp_path_factory.mktemp("repository")
    shutil.copytree(ROOT / "src", folder / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, folder)
    return folder


@pytest.fixture
def revision(repository):
    for command in (["init"], ["add", "."], ["commit", "--allow-empty", "-m", "Snapshot"]):
        git("-C", repository, *command)
    return git("-C", repository, "rev-parse", "HEAD").stdout.strip()


def python(*args):
    subprocess.run([sys.executable, "-m", *map(str, args)], check=True, capture_output=True)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_outside_the_checkout(project, tmp_path, repository, revision, source):
    wanted = f"git+{repository.as_uri()}@{revision}"
    if source == "wheel":
        python("pip", "wheel", "--no-deps", "-w", tmp_path, repository)
        (wanted,) = tmp_path.glob("*.whl")
    python("venv", "--without-pip", tmp_path / "env")
    python("pip", "--python", tmp_path / "env", "install", "--no-compile", wanted)
    assert not list(tmp_path.glob("env/lib/*/site-packages/torch"))

    write({"src/m.py": BUG})
    command = (tmp_path / "env/bin/devlint",)
    assert "error[DEV001]" in cli("check", "src/", command=command).stdout
    assert cli("fix", "--apply", command=command).returncode == 0
    assert (project / "src/m.py").read_text() == FIXED


def test_hooks(project, tmp_path, repository, revision, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "hooks"))
    hooks = [{"id": "devlint"}, {"id": "devlint-fix"}]
    config = {"repos": [{"repo": str(repository), "rev": revision, "hooks": hooks}]}
    write({".pre-commit-config.yaml": json.dumps(config), "devlint.toml": 'exclude = ["old"]'})
    write({"m.py": BUG, "n.ipynb": json.dumps(notebook(BUG)), "old/m.py": BUG})
    git("init")
    git("add", ".")

    def run(hook):
        return cli("run", hook, "--all-files", command=(sys.executable, "-m", "pre_commit"))

    refused = run("devlint")
    assert refused.returncode == 1
    assert "Found 2 errors" in refused.stdout
    assert "files were modified" in run("devlint-fix").stdout
    assert (project / "m.py").read_text() == FIXED
    assert json.loads((project / "n.ipynb").read_text()) == notebook(FIXED)
    assert run("devlint").returncode == 0
