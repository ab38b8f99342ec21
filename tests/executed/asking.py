"""Puts a question to whichever torch is running: a real one, or one on a pretend GPU.

As a script it answers a saved list of questions. Nothing is computed without a GPU, so some
operations crash or spin on the values that they find, and a child process does the asking.
"""

import json
import os
import re
import signal
import sys
import warnings
from functools import partial
from itertools import chain, repeat
from operator import attrgetter
from unittest.mock import patch

import torch
import torch.distributed as dist
from device_errors import is_about
from recorded import DEVICES, RAISES, REFUSING_RULES, UNTOLD, WORKS, program
from torch.utils._pytree import tree_leaves, tree_map_only

_ABOUT_DEVICES = re.compile("device|cuda|cpu", re.IGNORECASE)
_ABOUT_DTYPES = re.compile("type|half|float|long|integ|autocast|overflow", re.IGNORECASE)
DTYPES = {"f": torch.float32, "h": torch.float16, "b": torch.bfloat16, "i": torch.int64}
_LETTERS = {device: letter for letter, device in DEVICES.items()}
_SECONDS = {"idiom": 60, "fixture": 120, "mix": 5, "cast": 5}  # An idiom may import much of torch.


def idiom(statements):
    try:
        exec(program(statements), {})
    except Exception:
        return RAISES
    finally:
        torch.set_default_device(None)
        torch._C._set_cudnn_enabled(True)
        torch.distributions.Distribution.set_default_validate_args(True)
    return WORKS


def fixture(source, driver):
    """One of `cases`, on the first GPU."""
    tools = {
        "torch": torch,
        "d": "cuda:0",
        "M": lambda module: module.cuda(),
        "R": lambda *shape: torch.rand(*shape).cuda(),
        "T": lambda values: torch.tensor(values).cuda(),
    }
    # A group of one process needs no address.
    alone = {"store": dist.HashStore(), "rank": 0, "world_size": 1}
    start = partial(dist.init_process_group, **alone)
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    try:
        with patch.object(dist, "init_process_group", start):
            exec(source, scope := {"__name__": "__main__"})
            exec(driver, scope | tools)
    except Exception as error:
        return RAISES if is_about(error, REFUSING_RULES) else repr(error)
    return WORKS


def mix(name, sample, letters):
    devices = (DEVICES[each] for each in letters.lower())
    arguments, keywords = tree_map_only(
        torch.Tensor, lambda tensor: tensor.detach().to(next(devices), copy=True), sample
    )
    try:
        result = attrgetter(name)(torch)(*arguments, **keywords)
    except torch.OutOfMemoryError:  # It asked a stand-in for the size of a workspace.
        return UNTOLD
    except Exception as error:
        return RAISES if _ABOUT_DEVICES.search(str(error)) else UNTOLD
    tensors = filter(torch.is_tensor, tree_leaves(result))
    return "".join(_LETTERS.get(str(each.device), "m") for each in tensors)


def cast(name, sample, word):
    """All tensors are on the GPU, and `word` gives the dtypes of those that hold fractions."""
    letters = chain(word.lower(), repeat(word[-1].lower()))

    def converted(tensor):
        dtype = DTYPES[next(letters)] if tensor.is_floating_point() else tensor.dtype
        return tensor.detach().to("cuda", dtype, copy=True)

    arguments, keywords = tree_map_only(torch.Tensor, converted, sample)
    try:
        with torch.autocast("cuda", enabled=word.isupper()):
            result = attrgetter(name)(torch)(*arguments, **keywords)
    except Exception as error:
        return RAISES if _ABOUT_DTYPES.search(str(error)) else UNTOLD
    spellings = {dtype: letter for letter, dtype in DTYPES.items()}
    return "".join(spellings.get(t.dtype, "x") for t in tree_leaves(result) if torch.is_tensor(t))


def _answer_all(questions, path):
    """A question that ends its child gets no answer, and another child takes the rest."""
    with open(path, "w+", buffering=1) as file:
        while (done := file.seek(0) + len(file.readlines())) < len(questions):
            if not (child := os.fork()):
                for function, *arguments in questions[done:]:
                    signal.alarm(_SECONDS[function])
                    print(json.dumps(globals()[function](*arguments)), file=file)
                    if function == "fixture":  # NCCL's stand-in can't end a group.
                        break
                os._exit(0)
            if os.waitpid(child, 0)[1]:
                print(json.dumps(UNTOLD), file=file)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    _answer_all(torch.load(sys.argv[1], weights_only=False), sys.argv[2])
