"""Ask torch's CUDA build, without a GPU, and write its answers to `tests/fixtures/torch`."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
import warnings
from itertools import groupby
from pathlib import Path

import torch

TESTS = Path(__file__).resolve().parents[1] / "tests"
sys.path += [str(TESTS), str(TESTS / "executed")]

import questions  # noqa: E402
import recorded  # noqa: E402
import refusal_programs  # noqa: E402
from null_cuda.build import interpreter  # noqa: E402


def ask(python: Path, asked: list[tuple[object, ...]]) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        torch.save(asked, Path(folder, "questions"))
        command = [python, TESTS / "executed" / "asking.py", "questions", "answers"]
        environment = os.environ | {"PYTHONPATH": str(TESTS), "OMP_NUM_THREADS": "1"}
        environment["PYTORCH_NO_CUDA_MEMORY_CACHING"] = "1"  # Or results hold what came before.
        subprocess.run(command, cwd=folder, env=environment, check=True)
        return [*map(json.loads, Path(folder, "answers").read_text("utf-8").splitlines())]


def idioms(python: Path, asked: list[str]) -> dict[str, str]:
    return dict(zip(asked, ask(python, [("idiom", each) for each in asked]), strict=True))


def refusals(python: Path) -> dict[str, str]:
    asked = {case.name: ("fixture", case.source, case.driver) for case in refusal_programs.ALL}
    return dict(zip(asked, ask(python, [*asked.values()]), strict=True))


def mixes(python: Path, keys: list[tuple[str, int, str]]) -> dict[tuple[str, int, str], str]:
    asked = [("mix", name, questions.numbered_samples(name)[n][0], mix) for name, n, mix in keys]
    return dict(zip(keys, ask(python, asked), strict=True))


def casts(python: Path, keys: list[tuple[str, str]]) -> dict[tuple[str, str], str]:
    asked = [("cast", name, questions.float_sample(name), word) for name, word in keys]
    return dict(zip(keys, ask(python, asked), strict=True))


def write_casts(python: Path) -> None:
    keys = [key for name in questions.operations() for key in questions.casts(name)]
    lines = []
    for name, group in groupby(casts(python, keys).items(), lambda each: each[0][0]):
        answers = {key[1]: answer for key, answer in group}
        if answers["f"] not in (recorded.RAISES, recorded.UNTOLD, ""):
            lines.append(f"{name} {' '.join(map(':'.join, answers.items()))}")
    write("dtypes", lines)


def write(name: str, lines: list[str]) -> None:
    (recorded.FOLDER / f"{name}.txt").write_text("".join(f"{each}\n" for each in lines), "utf-8")


def main() -> None:
    python = interpreter()
    for name, asked in (("idioms", recorded.idioms("idioms")), ("numpy", questions.numpy_idioms())):
        write(name, [f"{answer:6} {idiom}" for idiom, answer in idioms(python, [*asked]).items()])
    write("refusals", [f"{answer:6} {name}" for name, answer in refusals(python).items()])
    keys = [key for name in questions.operations() for key in questions.mixes(name)]
    lines = []
    for (name, number), group in groupby(mixes(python, keys).items(), lambda each: each[0][:2]):
        answers = {key[2]: answer for key, answer in group}
        # What fails with every tensor on one GPU says nothing about mixing.
        if next(iter(answers.values())) not in (recorded.RAISES, recorded.UNTOLD):
            lines.append(f"{name} {number} {' '.join(map(':'.join, answers.items()))}")
    write("mixes", lines)
    write_casts(python)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
