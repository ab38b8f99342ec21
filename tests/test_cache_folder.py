"""The cache harms no file of the user's, whatever a clone holds, and gives nothing away."""

import os
import shutil
from pathlib import Path

import pytest
from support import BUG, cli, reported, write

from devlint.engine import store

OWN = Path(".devlint_cache/devlint")
PRIVATE = "def connect(client):\n    return client.login('hunter2')\n"
IMPORTER = "from private import connect\n" + BUG.replace("return", "connect(x); return")
FOUND = ["m.py:8 DEV001"]


@pytest.fixture
def outside(project):
    write({"m.py": IMPORTER, "private.py": PRIVATE})
    (project.parent / "outside").mkdir()
    return project.parent / "outside"


def state(folder):
    paths = [Path(folder), *Path(folder).rglob("*")]
    return {p: (p.stat().st_mode, p.is_file() and p.read_bytes()) for p in paths}


def cached():
    return b"".join(path.read_bytes() for path in OWN.iterdir())


def replace_each_file(plant):
    cli("check")
    files = [path for path in OWN.parent.rglob("*") if path.is_file()]
    assert {path.suffix or path.name for path in files} == {".gitignore", ".index", ".ir", ".json"}
    for number, path in enumerate(files):
        path.unlink()
        plant(path, number)


@pytest.mark.parametrize("kind", ["symbolic", "dangling", "hard"])
def test_nothing_is_written_through_a_linked_file(outside, kind):
    def plant(path, number):
        if kind != "dangling":
            (outside / str(number)).write_text("mine")
        (os.link if kind == "hard" else os.symlink)(outside / str(number), path)

    replace_each_file(plant)
    before = state(outside)
    assert reported() == FOUND
    assert cli("clean").returncode == 0
    assert state(outside) == before


@pytest.mark.parametrize(
    ("link", "chosen"),
    [
        (".devlint_cache", None),
        (".devlint_cache/devlint", None),
        ("out", "out"),
        ("out", "out/cache"),
        ("out", "../alias/out/cache"),
    ],
)
def test_linked_folder_is_not_used(project, outside, link, chosen, monkeypatch):
    names = ("findings.json", "devlint/findings.json", "cache/devlint/findings.json")
    write({outside / name: "mine" for name in names})
    os.symlink(project, "../alias")
    Path(link).parent.mkdir(exist_ok=True)
    os.symlink(outside, link)
    monkeypatch.setenv("DEVLINT_CACHE_DIR", chosen or "")
    before = state(outside)

    done = cli("check")
    assert ("DEV001" in done.stdout, "has a link" in done.stderr) == (True, True)
    done = cli("clean")
    assert (done.returncode, "has a link" in done.stderr) == (2, True)
    saved = store.Store(store.location(str(project), None))
    saved.write(store.SAVED, b"{}")
    assert saved.read(store.SAVED) is None
    assert state(outside) == before


def test_link_counts_anywhere_in_the_repository(outside):
    write({"sub/devlint.toml": "", "sub/m.py": BUG})
    os.symlink(outside, "out")
    assert "has a link" in cli("check", "--cache-dir", "../out/cache", cwd="sub").stderr
    assert os.listdir(outside) == []


@pytest.mark.parametrize("chosen", ["../alias", "../alias/cache", "../home/project/cache"])
def test_link_outside_the_project_is_the_users_own(project, outside, chosen):
    os.symlink(outside, "../alias")
    os.symlink(project.parent, "../home")
    assert cli("check", "--cache-dir", chosen).stderr == ""
    assert os.path.isfile(f"{chosen}/devlint/findings.json")


def test_named_pipes_are_not_opened(outside):
    replace_each_file(lambda path, number: os.mkfifo(path))
    assert reported() == FOUND
    assert cli("clean").returncode == 0


def test_linked_or_huge_file_is_not_read(project, monkeypatch):
    files = store.Store(store.location(str(project), None))
    files.write("findings.json", b"x" * 100)
    os.symlink("findings.json", OWN / "saved.json")
    assert (files.read("findings.json"), files.read("saved.json")) == (b"x" * 100, None)
    monkeypatch.setattr(store, "_MAX_BYTES", 99)
    assert files.read("findings.json") is None


def test_only_the_owner_can_read_it(outside):
    cli("check", umask=0)
    assert b"hunter2" in cached()
    assert {mode & 0o777 for mode, _ in state(OWN.parent).values()} == {0o700, 0o600}


def test_open_cache_is_closed_by_a_run_that_writes_nothing(outside):
    cli("check")
    OWN.chmod(0o755)
    cli("check")
    assert OWN.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize(
    "filling",
    [["."], ["m.py", "other.py"], ["--stdin-filename", "m.py"]],
    ids=["checked", "imported", "imported by standard input"],
)
def test_deleted_file_is_forgotten_though_all_else_is_a_hit(outside, filling):
    write({"other.py": "import os\n"})
    cli("check", "other.py")
    cli("check", *filling, input=IMPORTER + "# unsaved\n")
    assert b"hunter2" in cached()
    os.remove("private.py")
    cli("check", "other.py")
    assert (b"hunter2" in cached(), b"private.py" in cached()) == (False, False)
    assert b"other.py" in (OWN / "findings.json").read_bytes()


def test_nothing_is_left_of_a_deleted_project(project):
    write({"src/m.py": BUG})
    cli("check")
    write({OWN / f"{'0' * 32}.ir": "of another build", OWN / ".devlint-a.tmp": "of a killed run"})
    shutil.rmtree("src")
    cli("check")
    assert set(os.listdir(OWN)) <= {".gitignore"}


def test_warm_run_leaves_the_cache_as_it_is(outside):
    def files():
        return {path: path.stat().st_ino for path in OWN.iterdir()}

    write({"n.py": "import absent\n" + BUG.replace("return", "absent.f(x); return")})
    cli("check")
    before = files()
    cli("check", "private.py")
    cli("check")
    assert files() == before
