"""What ties code to CUDA, and what takes its place on other devices."""

from typing import Literal

from devlint.knowledge import words

ACCELERATORS = words("cuda mps xpu")
NAMING = ("cuda", "mps", "xpu", "torch.cuda.", "nccl")  # How strings that name one start.
MOVING_METHODS = words("cuda xpu")
# The keywords through which a call takes a device.
DEVICE_KEYWORDS = words("device map_location")
# Outside torch, these packages take any of its devices. Others may know only CUDA and the CPU.
DEVICE_PACKAGES = words("""
    transformers diffusers timm safetensors sentence_transformers clip open_clip kornia monai pyro
""")
SETTINGS_PACKAGES = words(
    "yaml yacs easydict omegaconf hydra configargparse pydantic attr attrs numpy"
)
# Each legacy tensor type's dtype.
TENSOR_TYPES = {
    "FloatTensor": "float32", "DoubleTensor": "float64", "HalfTensor": "float16",
    "BFloat16Tensor": "bfloat16", "LongTensor": "long", "IntTensor": "int32",
    "ShortTensor": "int16", "CharTensor": "int8", "ByteTensor": "uint8", "BoolTensor": "bool",
}  # fmt: skip
# These give the same values on every device, so they can take it in place of a move.
EXACT_FACTORIES = words("""
    zeros ones empty full eye arange tensor as_tensor zeros_like ones_like empty_like full_like
""")
EXACT_METHODS = words("zero_ fill_ long int float bool unsqueeze view reshape")  # So do these.
WRAPPERS = words("torch.autograd.Variable torch.autograd.variable.Variable")
# NumPy functions whose result may be a size, where a legacy constructor takes an array for data.
REDUCTIONS = words("prod sum max min amax amin int32 int64 ceil floor count_nonzero")

# The decorators and bases that make a class's variables the defaults of its constructor.
RECORDS = words("dataclass define frozen NamedTuple BaseModel BaseSettings")

COUNTING = "torch.cuda.device_count"
SELECTING = "torch.cuda.set_device"
CURRENT = "torch.cuda.current_device"
VISIBLE_DEVICES = "CUDA_VISIBLE_DEVICES"
# A child of these can't use CUDA once its parent has asked whether there is a GPU.
FORKING = words("Process Pool ProcessPoolExecutor fork")
FORKING_PACKAGES = ("multiprocessing", "ProcessPoolExecutor")

# The names that a port gives to what it adds. It takes the first that is free.
DEVICE_MODULES = ("device_utils", "devices", "torch_device")
GETTERS, SETTERS = ("get_device", "pick_device"), ("set_device", "use_device")
# The options with which a user picks the device, and the calls that read options.
SWITCHES = words("""
    device gpu gpu_id cuda use_cuda use_gpu cpu use_cpu cpu_only no_cuda no_gpu disable_cuda
""")
ANY_DEVICE = ("", "auto", "gpu")  # As the default of `--device`, beside torch's names and numbers.
PARSING = words("parse_args parse_known_args")

# Mixed precision. Without CUDA these turn themselves off. The second group takes a device type.
CUDA_AUTOCASTS = words("torch.cuda.amp.autocast torch.cuda.amp.autocast_mode.autocast")
AUTOCASTS = words("torch.autocast torch.amp.autocast")
HALVES = words("half float16 bfloat16 HalfTensor")
SCALERS = words("torch.amp.GradScaler torch.GradScaler")
# Without CUDA these answer or do nothing, and keep no other device from being used.
HARMLESS = words("""
    is_available is_initialized device_count manual_seed manual_seed_all seed seed_all
    memory_allocated max_memory_allocated memory_reserved max_memory_reserved get_rng_state_all
    set_rng_state_all get_arch_list empty_cache amp.GradScaler
    amp.grad_scaler.GradScaler OutOfMemoryError
""")
# Without CUDA these raise.
RAISING = words("""
    synchronize set_device current_device get_device_name get_device_capability init ipc_collect
    get_device_properties mem_get_info reset_peak_memory_stats reset_max_memory_allocated
    get_rng_state Stream Event current_stream default_stream memory_summary
    is_current_stream_capturing
""")
# The rest of `torch.cuda`, by the topic of its advice. A test for CUDA doesn't port these.
TOPICS: dict[str, Literal["stream", "kernel"]] = {
    **dict.fromkeys(
        words("Stream stream current_stream default_stream set_stream Event"), "stream"
    ),
    **dict.fromkeys(words("CUDAGraph graph make_graphed_callables"), "kernel"),
}
KERNEL_PACKAGES = words("apex cupy pycuda flash_attn xformers bitsandbytes tinycudann tensorrt")
KERNEL_BUILDERS = words("""
    torch.utils.cpp_extension.CUDAExtension torch.utils.cpp_extension.load
    torch.utils.cpp_extension.load_inline
""")
COLLECTIVE_BACKEND = "nccl"
PROCESS_GROUPS = words("init_process_group")
REPLICATING = "DistributedDataParallel"

# NumPy's random functions, with the position of their size. Without one they give a Python float.
RANDOM_SIZES = {
    **{
        f"numpy.random.{name}": 0
        for name in words("rand randn random random_sample standard_normal")
    },
    **{f"numpy.random.{name}": 2 for name in words("normal uniform beta")},
}
# NumPy functions that give float64 unless they are told otherwise, with the position of `dtype`.
DOUBLE_MAKERS: dict[str, int | None] = {
    **{f"numpy.{name}": 1 for name in words("zeros ones empty identity loadtxt genfromtxt")},
    **{f"numpy.{name}": 5 for name in words("linspace logspace")},
    **dict.fromkeys(RANDOM_SIZES),
    **{f"numpy.{name}": None for name in words("hanning hamming blackman")},
    "numpy.eye": 3,
}
ARRAY_COPIES = words("array asarray ascontiguousarray")  # They take a dtype second.
FLOATING = words("exp log sqrt sin cos tanh")  # They turn integers into float64.
# These keep the dtype of the array, or arrays, that they are given first.
DTYPE_KEEPING = (
    ARRAY_COPIES
    | FLOATING
    | words("""
    stack vstack hstack concatenate reshape transpose squeeze meshgrid
    expand_dims tile repeat copy flatten ravel clip abs cumprod cumsum
    append diff flip roll pad power square maximum minimum outer dot matmul sort
""")
)
DOUBLES = words("numpy.float64 numpy.double builtins.float float64 double float")  # As a dtype.
