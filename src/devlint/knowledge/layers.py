"""The classes of `torch.nn`."""

from devlint.knowledge import declared, words

RECURRENT = words("RNN GRU LSTM")
# These always have a `weight`.
WEIGHTED = words("""
    Linear Bilinear Embedding EmbeddingBag PReLU Conv1d Conv2d Conv3d ConvTranspose1d
    ConvTranspose2d ConvTranspose3d
""")
# A tensor that each layer always has, from which to read its device.
DEVICE_WITNESS = {
    **dict.fromkeys(WEIGHTED, "weight"),
    **dict.fromkeys(RECURRENT, "weight_ih_l0"),
    **dict.fromkeys(words("RNNCell GRUCell LSTMCell"), "weight_ih"),
    "MultiheadAttention": "out_proj.weight",
}
# They have parameters or buffers under their default arguments.
STATEFUL = declared.STATEFUL
# Such a layer has state iff any of these arguments is true: its position, name and default.
STATE_OPTIONS = declared.STATE_OPTIONS
RETURNS_TUPLE = RECURRENT | words("LSTMCell MultiheadAttention AdaptiveLogSoftmaxWithLoss")
SIZE_ARGUMENTS = words("output_size")  # Their tensors are read as numbers.
SEQUENCES = words("Sequential ModuleList ParameterList")
MAPPINGS = words("ModuleDict ParameterDict")
# Their arguments must share a device. `CTCLoss` is absent because it accepts CPU targets.
LOSSES = declared.LOSSES
CLASSIFYING = words("CrossEntropyLoss NLLLoss")
# They refuse even a 0-dim CPU tensor.
STRICT_LOSSES = CLASSIFYING | words("MSELoss SmoothL1Loss HuberLoss BCELoss BCEWithLogitsLoss")
# These scatter CPU inputs to their devices themselves.
PARALLEL = words("DataParallel DistributedDataParallel")
REGISTERED_TENSORS = words("Parameter Buffer")
WEIGHT_NAMES = words("weight bias")

INTERNALS = words("weight forward _modules _parameters")
REGISTERING_METHODS = words("register_buffer register_parameter add_module register_module")
MODULE_ITERATORS = words("children modules")
TENSOR_ITERATORS = words("parameters buffers")
# A class that overrides one of these moves its own attributes.
MOVING_METHODS = words("to _apply cuda")
# torch calls these, or every user does.
OVERRIDABLE = MOVING_METHODS | words("""
    forward train eval cpu half float double type to_empty load_state_dict _load_from_state_dict
    set_extra_state
""")
BUILDING_METHODS = words("""
    __init__ __post_init__ __setstate__ reset_parameters init_weights _init_weights
    initialize_weights _initialize_weights
""")
REGISTERING_TENSORS = words("register_buffer register_parameter add_state")
