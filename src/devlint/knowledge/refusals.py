"""What torch refuses on some machines, whether or not devices are mixed.

`tests/fixtures/torch/refusals.txt` has the answers of its CUDA build.
"""

from devlint.knowledge import words


def _distributed(table: dict[str, str]) -> dict[str, list[str]]:
    return {f"torch.distributed.{name}": parameters.split() for name, parameters in table.items()}


STARTING_GROUP = "init_process_group"
# The group then has no backend for CPU tensors. Since torch 2.6, nor has one that names none.
CUDA_BACKENDS = words("nccl cuda:nccl")
BACKENDS = words("nccl gloo NCCL GLOO")
BACKEND_QUESTIONS = words("get_backend get_backend_config")
# Each function of `torch.distributed`, with its parameters up to `group`. NCCL reads or writes
# those with a `!` directly, and copies the others.
COLLECTIVES = _distributed(
    {
        "all_reduce": "tensor! op",
        "reduce": "tensor! dst op",
        "broadcast": "tensor! src",
        "all_gather": "tensor_list tensor!",
        **dict.fromkeys(
            ("all_gather_into_tensor", "all_gather_single"), "output_tensor! input_tensor!"
        ),
        "gather": "tensor! gather_list dst",
        "scatter": "tensor! scatter_list src",
        "reduce_scatter": "output! input_list op",
        **dict.fromkeys(("reduce_scatter_tensor", "reduce_scatter_single"), "output input! op"),
        "all_to_all_single": "output! input! output_split_sizes input_split_sizes",
        **dict.fromkeys(("send", "isend"), "tensor! dst"),
        **dict.fromkeys(("recv", "irecv"), "tensor! src"),
    }
)
# The same for those whose lists have to be on a GPU too. Only the simulation looks into lists.
LIST_COLLECTIVES = _distributed(
    {
        "all_to_all": "output_tensor_list! input_tensor_list!",
        "all_reduce_coalesced": "tensors! op",
        "gather": "tensor! gather_list! dst",
        "scatter": "tensor! scatter_list! src",
        "reduce_scatter": "output! input_list! op",
    }
)
# NCCL goes by the number of elements in these, and gloo by their shapes too.
IGNORING_SHAPES = words("""
    all_gather_into_tensor all_gather_single reduce_scatter_tensor reduce_scatter_single
""")
NEEDING_CONTIGUOUS = words("""
    all_reduce reduce broadcast all_gather all_gather_into_tensor all_gather_single gather
    all_to_all_single
""")
DEFAULT_GROUP = "torch.distributed.group.WORLD"

# The parameters of each, in order.
AUTOCASTS = {
    **dict.fromkeys(
        words("torch.autocast torch.amp.autocast torch.amp.autocast_mode.autocast"),
        ("device_type", "dtype", "enabled"),
    ),
    **dict.fromkeys(
        words("torch.cuda.amp.autocast torch.cuda.amp.autocast_mode.autocast"), ("enabled", "dtype")
    ),
}
# The `precision` of a Lightning trainer that turns autocast on, and whether that is to float16.
MIXED_PRECISIONS = {16: True, "16": True, "16-mixed": True, "bf16": False, "bf16-mixed": False}
AUTOCAST_HOOKS = words("training_step validation_step test_step predict_step")
HALF = words("torch.float16 torch.half")
REFUSED_FUNCTION, REFUSED_LAYER = "torch.nn.functional.binary_cross_entropy", "BCELoss"
# Autocast gives their results its own dtype.
LOWERED = words("matmul mm bmm baddbmm addmm einsum linear conv1d conv2d conv3d")
LOWERED_LAYERS = words("Linear Conv1d Conv2d Conv3d")
KEEPING_DTYPE = words("""
    view reshape transpose permute squeeze unsqueeze flatten contiguous clone detach expand repeat
""")
# Where each has the number that it converts to its tensor's dtype.
FILLS = {"masked_fill": (1, "value"), "masked_fill_": (1, "value"), "fill_": (0, "value")}
HALF_MAX = 65504

NEEDING_INDEX = words("torch.cuda.set_device torch.accelerator.set_device_index")
