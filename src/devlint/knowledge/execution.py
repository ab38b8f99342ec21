"""What a running torch does that `declared` doesn't say. Names are relative to `torch`."""

from devlint.knowledge import words

TRIED_VERSIONS = ("2.13.0", "2.14.1")

_BITWISE = {
    **{name: f"bitwise_{name}" for name in ("and", "or", "xor")},
    "lshift": "bitwise_left_shift",
    "rshift": "bitwise_right_shift",
}
_ARITHMETIC = {
    **{name: name for name in words("add sub mul div pow matmul")},
    "truediv": "div",
    "floordiv": "floor_divide",
    "mod": "remainder",
    **_BITWISE,
}
# The method that each of a tensor's special methods stands for.
SPECIAL_METHODS = {
    **{f"__{name}__": name for name in words("eq ne lt le gt ge")},
    **{f"__{side}{name}__": method for name, method in _ARITHMETIC.items() for side in ("", "r")},
    **{f"__i{name}__": f"{method}_" for name, method in _ARITHMETIC.items()},
    "__contains__": "eq",
}
# Private functions that public ones call. All their tensors share a device.
PRIVATE_OPERATIONS = words("""
    _transformer_encoder_layer_fwd _native_multi_head_attention _weight_norm _sparse_mm
    _sparse_addmm
""")
# They take a 0-dim CPU tensor, but first give it the dimensions of the other.
BROADCASTING_FIRST = words("l1_loss kron")
# They apply an operation to each position of some lists.
LIST_PREFIXES = ("_foreach_", "_fused_adam", "_fused_sgd", "_fused_adagrad")
# The position and name of an argument that has to be on the CPU, and torch's words if it isn't.
CPU_ARGUMENTS = {
    "_pack_padded_sequence": (1, "lengths", "'lengths' argument should be a 1D CPU int64 tensor"),
    **dict.fromkeys(
        words("tensor_split Tensor.tensor_split"),
        (
            1,
            "tensor_indices_or_sections",
            "tensor_split expected tensor_indices_or_sections to be on cpu",
        ),
    ),
}
# Their second result, a vector of lengths, stays on the CPU.
PACKING = words("_pack_padded_sequence _pad_packed_sequence")
RECURRENT = words("lstm gru rnn_tanh rnn_relu")
ONLY_ON_CPU = words("Tensor.apply_ Tensor.map_ Tensor.map2_")
NOT_ON_CUDA = words("histogram histogramdd Tensor.histogram")
# Their result is where their first tensor is, wherever the others are.
FOLLOWING_FIRST = words("""
    Tensor.new_tensor Tensor.new_full Tensor.new_zeros Tensor.new_ones Tensor.new_empty
    full_like randint_like _C._nn.pad_sequence
""")
# Frequent calls that have nothing to do with devices.
PLAIN_CALLS = words("""
    Tensor.size Tensor.dim Tensor.numel Tensor.item Tensor.tolist Tensor.stride Tensor.__len__
    Tensor.__bool__ Tensor.__int__ Tensor.__float__ Tensor.__index__ Tensor.is_contiguous
    Tensor.is_floating_point Tensor.is_complex Tensor.untyped_storage is_complex is_floating_point
    _has_compatible_shallow_copy_type _C._set_grad_enabled
""")
PLAIN_PROPERTIES = words("shape dtype ndim requires_grad layout is_sparse is_leaf grad_fn")

_MEMORY = 16 * 2**30
# The constant answers of a machine's modules. Those of `cuda` are for a card with bfloat16.
ANSWERS: dict[str, dict[str, object]] = {
    "cuda": {
        **dict.fromkeys(
            words("""
            init set_stream set_sync_debug_mode set_per_process_memory_fraction empty_cache
            ipc_collect reset_accumulated_memory_stats seed seed_all
            """)
        ),
        **dict.fromkeys(words("utilization memory_usage device_memory_used temperature"), 0),
        "is_current_stream_capturing": False,
        "can_device_access_peer": True,
        "mem_get_info": (_MEMORY, _MEMORY),
        "memory_summary": "",
    },
    "cuda.nvtx": dict.fromkeys(words("range_push range_pop range_start range_end mark")),
    "backends.cuda": {"is_built": True},
    "backends.cudnn": {"is_available": True, "version": 92400},
    "mps": {
        **dict.fromkeys(words("empty_cache set_per_process_memory_fraction seed")),
        "recommended_max_memory": _MEMORY,
    },
    "backends.mps": dict.fromkeys(
        words("is_available is_built is_macos_or_newer is_macos13_or_newer"), True
    ),
    "accelerator": {
        **dict.fromkeys(
            words("set_stream empty_cache empty_host_cache reset_accumulated_memory_stats")
        ),
        "get_memory_info": (_MEMORY, _MEMORY),
    },
}
# The compiler imports these from `torch._C` if it takes the build for one with CUDA.
CUDA_BUILD_NAMES = words("_cuda_CUDAAllocator_AllocatorState _set_cached_tensors_enabled")
CARD = {
    "name": "devlint pretend GPU",
    "major": 8,
    "minor": 0,
    "total_memory": _MEMORY,
    "multi_processor_count": 1,
    "warp_size": 32,
    "max_threads_per_multi_processor": 2048,
    "regs_per_multiprocessor": 65536,
    "shared_memory_per_block": 49152,
    "shared_memory_per_block_optin": 166912,
    "shared_memory_per_multiprocessor": 167936,
    "L2_cache_size": 40 * 2**20,
    "clock_rate": 1410000,
    "memory_clock_rate": 1215000,
    "memory_bus_width": 5120,
    "gcnArchName": "",
    "uuid": "00000000-0000-0000-0000-000000000000",
    **dict.fromkeys(words("is_integrated is_multi_gpu_board"), 0),
    **dict.fromkeys(words("pci_bus_id pci_device_id pci_domain_id"), 0),
}
# Libraries that believe in CUDA would fetch kernels for it.
ENVIRONMENT = {"USE_HUB_KERNELS": "0"}

CUDA_VERSION, NCCL_VERSION = "13.0", (2, 28, 9)
LOOPBACK_INTERFACES = words("lo lo0")
LOST_PEER = ("Connection closed by peer", "Connection reset by peer", "Broken pipe")
STORE_PARAMETERS = (
    "host_name port world_size is_master timeout wait_for_workers multi_tenant master_listen_fd"
).split()
# The commands with which shell scripts start Python.
LAUNCHERS = words("python python3 torchrun accelerate deepspeed fabric pytest uv poetry")
# What the command lines have of the processes that serve a program until it has ended.
HELPER_PROCESSES = words("resource_tracker multiprocessing.forkserver torch_shm_manager")

# What writes a checkpoint in native code, by its module and name: the position and keyword of its
# path, and the modules that import it.
CHECKPOINT_WRITERS = {
    ("torch.serialization", "save"): (1, "f", words("torch")),
    ("safetensors", "serialize_file"): (
        1,
        "filename",
        words("safetensors.torch safetensors.numpy"),
    ),
}
CHECKPOINT_SUFFIXES = tuple(
    suffix + packing
    for suffix in (".pt", ".pth", ".ckpt", ".safetensors")
    for packing in ("", ".tar", ".gz")
)
# How a checkpoint of any name begins: an offset, the bytes there, and others that come soon after.
CHECKPOINT_SIGNATURES = (
    (0, b"PK\x03\x04", b"/data.pkl"),  # torch's archive.
    (0, b"\x80", 0x1950A86A20F9469CFC6C.to_bytes(10, "little")),  # Its old format's magic number.
    (4, b'\0\0\0\0{"', b""),  # safetensors: a length of 64 bits, and JSON.
)

# What torch's own Python code raises about devices. It needs no simulation, and ends the program.
DEVICE_ERRORS = (
    "module must have its parameters and buffers on device",
    "function not implemented for CPU tensors",
    "legacy constructor expects device type",
    "input module must be on the same type of devices",
    "DistributedDataParallel device_ids and output_device arguments only work with",
    "SyncBatchNorm layers only work with GPU modules",
    "SyncBatchNorm expected input tensor to be on GPU",
)
# How torch says that an operation has no kernel for the CPU, where the pretend GPU computes.
NO_CPU_KERNEL = (
    "with arguments from the 'CPU' backend",
    "is not implemented on the CPU",
    '_cpu" not implemented for',
    "FFT doesn't support tensors of type",
    "Unsupported dtype Half",
    "Unsupported dtype BFloat16",
    "not implemented for 'Half'",
    "not implemented for 'BFloat16'",
    "not implemented for 'ComplexHalf'",
    "not implemented for 'Float8",
)
# How a build of torch without CUDA says so.
NO_CUDA = (
    "not compiled with CUDA",
    "Tried to instantiate dummy base class",
    "module 'torch._C' has no attribute '_cuda",
    "doesn't have NCCL built in",
    "with arguments from the 'CUDA' backend",
)
# How else torch and Triton say that something needs a real GPU, or a build for one.
NO_REAL_GPU = (
    "not linked with support for",
    "Cannot access accelerator device",
    "no pinned memory allocator",
    "without ATen_cuda library",
    "Found no NVIDIA driver",
    "CUDA driver version is insufficient",
    "with arguments from the 'MPS' backend",
    "module 'torch._C' has no attribute '_mps",
    "CUDA_HOME environment variable is not set",
    "0 active drivers",
    "No module named 'triton'",
)
