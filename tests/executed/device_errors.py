"""What a program raises when it has the bug that a rule is about."""

import re

_MIXED = r"RuntimeError: .*(same device|different devices|Input type .* and weight type)"
_NO_CUDA = r"AssertionError: Torch not compiled with CUDA|RuntimeError: Cannot initialize CUDA"
_PATTERNS = {
    **dict.fromkeys("DEV001 DEV004 DEV006 DEV007 DEV008 DEV009".split(), _MIXED),
    **dict.fromkeys("DEV010 DEV015 DEV016 DEV020".split(), _MIXED),
    "DEV002": f"{_NO_CUDA}|{_MIXED}",
    "DEV003": rf"{_MIXED}|RuntimeError: .* only supports boolean|TypeError: type_as\(\).*'device'",
    "DEV005": r"RuntimeError: rnn: [hc]x is not contiguous",
    "DEV011": r"TypeError: (can't convert \S+ device type tensor to numpy|RNG state must be)",
    "DEV012": r"RuntimeError: 'lengths' argument should be a 1D CPU",
    "DEV013": r"AttributeError: '\w+' object has no attribute 'device'",
    "DEV017": r"RuntimeError: (cannot pin a CUDA|(?s:.*)Cannot re-initialize CUDA in forked)",
    "DEV018": r"RuntimeError: Expected a 'cuda' device type for generator",
    "DEV101": _NO_CUDA,
    "DEV019": r"TypeError: Cannot convert a MPS Tensor to float64",
    "DEV021": r"\w+: (No backend type .* cpu|Tensors must be CUDA|CUDAGuardImpl .* cpu)",
    "DEV022": r"RuntimeError: .*(unsafe to autocast|c10::Half without overflow)",
    "DEV023": r"\w+: (legacy constructor|expected \w+Options|Device index must|.* specified index)",
}


def is_about(error, codes):
    text = f"{type(error).__name__}: {error}"
    return any(re.match(_PATTERNS[code], text) for code in _PATTERNS.keys() & codes)
