"""Internal. pytest loads this in every run, so without `--devlint-gpu` it only adds the flags."""

from __future__ import annotations

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("devlint")
    group.addoption(
        "--devlint-gpu",
        action="store_true",
        help="Run on a pretend GPU, and fail the tests that would fail on a real one.",
    )
    group.addoption(
        "--devlint-device", choices=["cuda", "mps"], default="cuda", help="The kind of GPU."
    )
    group.addoption("--devlint-gpus", type=int, metavar="N", help="How many GPUs there are.")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A `conftest.py` may ask for CUDA as it is imported, so this is the last chance."""
    if early_config.known_args_namespace.devlint_gpu:
        from devlint.runtime.pytest_session import Session

        early_config.pluginmanager.register(Session(early_config), "devlint-gpu")
