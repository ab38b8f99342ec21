"""A run keeps a copy of each earlier checkpoint that it would destroy, and of nothing else."""

import errno
import os
import shutil
import stat
import tempfile
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from forked import devlint_run
from simulated import simulated
from support import write

from devlint.simulation import backups

EARLIER, LATER = {"w": torch.zeros(2)}, {"w": torch.ones(3)}


def files():
    return {each.name: each.read_bytes() for each in Path().iterdir() if each.is_file()}


def through_open(path):
    with open(path, "wb") as file:
        torch.save(LATER, file)


def through_replace(path):
    handle, temporary = tempfile.mkstemp(dir=".")
    with os.fdopen(handle, "wb") as file:
        torch.save(LATER, file)
    os.replace(temporary, path)


def after_removing(path):
    os.remove(path)
    torch.save(LATER, path)


def by_lightning(path):
    pytest.importorskip("lightning.fabric.plugins").TorchCheckpointIO().save_checkpoint(LATER, path)


def by_safetensors(path):
    pytest.importorskip("safetensors.torch").save_file(LATER, filename=path)


WRITERS = {
    "str": lambda path: torch.save(LATER, path),
    "Path": lambda path: torch.save(LATER, f=Path(path).absolute()),
    "old format": lambda path: torch.save(LATER, path, _use_new_zipfile_serialization=False),
    "open": through_open,
    "replace": through_replace,
    "remove": after_removing,
    "lightning": by_lightning,
    "safetensors": by_safetensors,
}


@pytest.fixture(scope="module", autouse=True)
def imported_for_the_real_machine():
    """What a library learns of the GPU at import would outlast the simulation."""
    for name in ("lightning", "safetensors.torch"):
        with suppress(ImportError):
            import_module(name)


@pytest.mark.parametrize("save", WRITERS.values(), ids=WRITERS)
def test_each_trial_keeps_what_was_there_once(save):
    Path("m.pt").write_bytes(b"precious")
    os.chmod("m.pt", 0o600)
    with simulated():
        save("m.pt"), save("m.pt")
        torch.save(EARLIER, "own.pt"), save("own.pt")
    first = files()
    assert first.keys() == {"m.pt", "m.pt.before-devlint-1", "own.pt"}
    assert first["m.pt.before-devlint-1"] == b"precious" != first["m.pt"]
    assert stat.S_IMODE(os.stat("m.pt.before-devlint-1").st_mode) == 0o600
    with simulated():
        save("m.pt")
    kept = [Path(f"m.pt.before-devlint-{number}").read_bytes() for number in (1, 2)]
    assert kept == [b"precious", first["m.pt"]]


@pytest.mark.parametrize("writer", ["str", "old format", "safetensors"])
def test_a_checkpoint_of_any_name_is_known_by_its_contents(writer):
    WRITERS[writer]("weights")
    earlier = Path("weights").read_bytes()
    with simulated():
        through_open("weights")
    assert Path("weights.before-devlint-1").read_bytes() == earlier


@pytest.mark.parametrize("writer", ["str", "old format", "replace", "safetensors"])
def test_any_file_is_kept_if_a_checkpoint_is_seen_to_replace_it(writer):
    write({"notes": "precious"})
    with simulated():
        WRITERS[writer]("notes")
    assert Path("notes.before-devlint-1").read_text() == "precious"


def test_an_earlier_checkpoint_is_followed_through_links_and_renames():
    write({"a.pt": "a", "b.pt": "b"})
    os.symlink("a.pt", "latest")
    with simulated():
        torch.save(LATER, "latest")
        for _ in range(3):
            os.replace("b.pt", "previous.pt")
            torch.save(LATER, "b.pt")
    kept = {name: data for name, data in files().items() if "devlint" in name}
    assert kept == {"a.pt.before-devlint-1": b"a", "previous.pt.before-devlint-1": b"b"}


def test_other_files_and_other_uses_leave_no_copy():
    write(dict.fromkeys(["log.txt", "config.json", "gone.txt", "m.pt", "out/m.pt"], "earlier"))
    with simulated():
        Path("log.txt").write_text("later")
        Path("new.json").write_text("{}")
        os.replace("new.json", "config.json")
        os.remove("gone.txt")
        Path("m.pt").read_bytes()
        torch.save(LATER, os.devnull)
        shutil.rmtree("out")
    torch.save(LATER, "m.pt")
    assert set(os.listdir()) == {".git", "log.txt", "config.json", "m.pt"}


@pytest.mark.parametrize("save", WRITERS.values(), ids=WRITERS)
def test_without_a_copy_nothing_is_replaced(save, monkeypatch):
    def fill_the_disk(source, target):
        Path(target).write_bytes(b"pre")
        raise OSError(errno.ENOSPC, "No space left")

    write({"m.pt": "precious"})
    monkeypatch.setattr(backups, "shutil", SimpleNamespace(copyfile=fill_the_disk))
    with simulated():
        for _ in range(2):
            with pytest.raises(OSError, match=r"can't keep a copy .*No space left"):
                save("m.pt")
    assert {name: data for name, data in files().items() if "m.pt" in name} == {"m.pt": b"precious"}


def test_children_share_the_runs_files_and_the_run_names_each_copy():
    source = """\
        import torch
        from multiprocessing import get_context

        def save(*names):
            for name in names:
                torch.save(torch.ones(2, device="cuda"), name)

        if __name__ == "__main__":
            torch.save(0, "own.pt")
            children = [
                get_context(how).Process(target=save, args=[name, "all.pt", "own.pt"])
                for how, name in [("spawn", "a.pt"), ("fork", "b.pt"), ("fork", "b.pt")]
            ]
            [each.start() for each in children], [each.join() for each in children]
    """
    write({"m.py": source, "a.pt": "a.pt", "b.pt": "b.pt", "all.pt": "all.pt"})
    done = devlint_run("m.py")
    kept = {each.name: each.read_text() for each in Path().glob("*.before-devlint-*")}
    assert sorted(kept.values()) == ["a.pt", "all.pt", "b.pt"]
    for copy, name in kept.items():
        assert f"the {name} from before this run is kept as {copy}\n" in done.stderr
    assert done.returncode == 0  # Only the children use the GPU.
