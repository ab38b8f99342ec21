"""Calls that create a tensor from nothing. Names are relative to `torch`."""

from devlint.knowledge import words

CAUSAL_MASK = "nn.Transformer.generate_square_subsequent_mask"
# Their positional arguments, or the first one, are a shape.
SIZED = words("zeros ones empty rand randn")
SHAPE_AT = {"full": 0, "empty_strided": 0, "empty_permuted": 0, "randint": -1, "normal": 2}
FIXED_RANK = {
    **dict.fromkeys(
        words("""
        arange range linspace logspace randperm fft.fftfreq fft.rfftfreq hann_window
        hamming_window bartlett_window blackman_window kaiser_window signal.windows.bartlett
        signal.windows.blackman signal.windows.cosine signal.windows.exponential
        signal.windows.gaussian signal.windows.hamming signal.windows.hann signal.windows.kaiser
        signal.windows.nuttall frombuffer
        """),
        1,
    ),
    **dict.fromkeys(words("eye tril_indices triu_indices"), 2),
    CAUSAL_MASK: 2,
    "scalar_tensor": 0,
}
DEVICE_AT = {CAUSAL_MASK: 1}  # The others take a device only by keyword.
# Given a tensor, these keep its device.
FROM_DATA = words("tensor as_tensor asarray")
SPARSE = words("""
    sparse_coo_tensor sparse_csr_tensor sparse_csc_tensor sparse_bsr_tensor sparse_bsc_tensor
""")
# Legacy constructors, with the family of their dtype. Each has a twin in `torch.cuda`.
LEGACY = {
    **dict.fromkeys(words("Tensor FloatTensor HalfTensor BFloat16Tensor"), "float"),
    "DoubleTensor": "double",
    **dict.fromkeys(words("LongTensor IntTensor ShortTensor CharTensor ByteTensor"), "int"),
    "BoolTensor": "bool",
}
ALL = frozenset({*SIZED, *SHAPE_AT, *FIXED_RANK, *FROM_DATA, *SPARSE, *LEGACY, "from_numpy"})
# These can wrap Python or NumPy data.
WRAPPING = frozenset({*FROM_DATA, *LEGACY, "from_numpy"})
WITHOUT_DEVICE_ARGUMENT = frozenset({"from_numpy", "frombuffer", *LEGACY})
# CUDA has its own random stream, so `device=` changes what a seed gives.
RANDOM = words("rand randn randint randperm normal")
INTEGER = words("arange randint randperm tril_indices triu_indices")

LIKE = words("zeros_like ones_like empty_like full_like rand_like randn_like randint_like")
NEW = words("new new_zeros new_ones new_empty new_full new_tensor")
DEFAULT_TYPE_SETTER = "set_default_tensor_type"
DEFAULT_DEVICE_SETTERS = frozenset({"set_default_device", DEFAULT_TYPE_SETTER})
# These ignore a default device, and only the second group follows a default tensor type.
ALWAYS_ON_CPU = WITHOUT_DEVICE_ARGUMENT - {"Tensor"}
FOLLOWING_DEFAULT_TYPE = words("Tensor normal range")

DTYPES = {
    **dict.fromkeys(
        words("float float16 float32 half bfloat16 complex64 complex128 cfloat"), "float"
    ),
    **dict.fromkeys(words("float64 double"), "double"),
    **dict.fromkeys(words("int long short int8 int16 int32 int64 uint8"), "int"),
    "bool": "bool",
}
