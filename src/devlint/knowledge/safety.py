"""What the argument for a safe fix may take as known about a call."""

from devlint.knowledge import ecosystem, factories, layers, operations, words

# Calling one of these shows that a value is a tensor. Arrays and data frames have none of them.
TENSOR_METHODS = words("""
    size dim numel view unsqueeze permute contiguous detach expand_as view_as type_as masked_fill
    index_select softmax log_softmax sigmoid clamp long unbind narrow topk mm bmm new_zeros new_ones
    new_full new_empty new_tensor repeat_interleave
""")
VIEWS = operations.TRANSPOSING | operations.EXPANDING
ONLY_READING = VIEWS | words("size unsqueeze index_select")
# The result has dimensions, whatever the input has.
ADDING_DIMENSIONS = operations.WITH_DIMENSIONS | words("unsqueeze flatten one_hot nonzero")

# These move no tensor, and call none of the user's code.
GRAD_MODES = words("""
    torch.no_grad torch.enable_grad torch.set_grad_enabled torch.inference_mode torch.autocast
    torch.amp.autocast torch.cuda.amp.autocast
""")
HARMLESS_BUILTINS = words("len range int float bool abs round min max isinstance print")
HARMLESS_PACKAGES = ("math.", "numpy.", "torch.Size")
HARMLESS_METHODS = words("zero_grad")

# What these run is up to the user.
OPEN_LAYERS = layers.PARALLEL | words("""
    Module ModuleList ModuleDict ParameterList ParameterDict Transformer TransformerEncoder
    TransformerDecoder TransformerEncoderLayer TransformerDecoderLayer
""")
# Their second argument, a state or a target, has to be where the first is.
WITH_STATE = layers.RECURRENT | words("RNNCell GRUCell LSTMCell")
WITH_PAIR = words("LSTM LSTMCell")
INPUT_KEYWORDS = words("input hx target")
# Methods that leave a layer what it is, and where it is.
LAYER_METHODS = operations.OF_MODULES | words("forward load_state_dict flatten_parameters")
# Code that names one of these can replace a layer without naming it.
REFLECTION = words("setattr delattr _modules add_module register_module")

# A handler of one of these, or one of these calls, may take the error of a mix of devices.
DEVICE_ERRORS = words("""
    runtimeerror assertionerror typeerror attributeerror exception baseexception
""")
CONTAINING_ERRORS = words("""
    suppress raises assertRaises assertRaisesRegex submit apply_async Thread Process
""")
DEFAULT_DEVICES = factories.DEFAULT_DEVICE_SETTERS | ecosystem.DEFAULT_DEVICE_SCOPES
# Through these calls and base classes, a project changes what torch's operations do.
PATCHING = words("patch object multiple setattr")
OVERRIDING = words("""
    torch.Tensor torch.nn.Parameter torch.overrides.TorchFunctionMode
    torch.utils._python_dispatch.TorchDispatchMode
""")
READING_VARIABLES = words("locals exec _getframe currentframe")
# By the start of their names, the decorators that hand arguments on as they are.
PLAIN_DECORATORS = ("torch.", "staticmethod", "classmethod")
