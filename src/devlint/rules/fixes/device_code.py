"""The text of `get_device` and `set_device`, for a project's device module or for one script."""

from __future__ import annotations

from devlint.knowledge.porting import GETTERS, SETTERS

_SETTER = '''\
_requested = None


def {setter}(device):
    """Makes `{getter}` obey the user's choice of device, such as the CPU."""
    global _requested
    _requested = {torch}.device(device)


'''
_HEAD = '''\
def {getter}(gpu=None):
    """CUDA if there is one, or else Apple's MPS, or else the CPU."""
'''
_REQUEST = """\
    if _requested is not None and _requested.type != "cuda":
        return _requested
"""
_REQUESTED_GPU = """\
        if gpu is None and _requested is not None and _requested.index:
            return _requested
"""
_ASKING = """\
    if {torch}.cuda.is_available():
"""
_CUDA = """\
        return {torch}.device("cuda" if gpu is None else f"cuda:{{gpu}}")
"""
_GROUP = """\
    if {torch}.distributed.is_initialized():  # A process group can't use MPS.
        return {torch}.device("cpu")
"""
_OTHERS = """\
    has_mps = hasattr({torch}.backends, "mps") and {torch}.backends.mps.is_available()
    return {torch}.device("mps" if has_mps else "cpu")"""


def functions(getter: str, setter: str, torch: str = "torch", has_group: bool = False) -> str:
    """Without a `setter`, there is no switch to obey."""
    start = [_SETTER, _HEAD, _REQUEST, _ASKING, _REQUESTED_GPU] if setter else [_HEAD, _ASKING]
    text = "".join([*start, _CUDA, _GROUP * has_group, _OTHERS])
    return text.format(getter=getter, setter=setter, torch=torch)


def module(has_switch: bool, has_group: bool = False) -> str:
    code = functions(GETTERS[0], SETTERS[0] * has_switch, has_group=has_group)
    gap = "\n" * (not has_switch)
    return f'"""Chooses the device for the whole project."""\n\nimport torch\n\n{gap}{code}\n'
