"""A process group of one, whose collectives only check the device of their first tensor.

It starts with any backend on any machine. NCCL refuses CPU tensors only where there is a GPU.
"""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch

import torch


@contextmanager
def pretend_group():
    world = SimpleNamespace(backend=None)

    def start(backend=None, **options):
        world.backend = backend or ("nccl" if torch.cuda.is_available() else "gloo")

    def collective(tensor, _=None, group=None, **options):
        is_nccl = (group or world).backend == "nccl" and torch.cuda.is_available()
        if is_nccl and not tensor.is_cuda:
            raise RuntimeError("No backend type associated with device type cpu")

    with patch.multiple(
        torch.distributed,
        init_process_group=start,
        new_group=lambda backend: SimpleNamespace(backend=backend),
        is_initialized=lambda: bool(world.backend),
        get_backend=lambda: world.backend,
        get_rank=lambda: 0,
        all_reduce=collective,
        broadcast=collective,
        broadcast_object_list=lambda objects: None,
    ):
        yield
