"""What tensor operations do with devices, ranks and layout.

A name stands for the method, the `torch` function and the `torch.nn.functional` function alike,
and for the in-place form.
"""

from devlint.knowledge import words

NAMESPACES = words("torch torch.nn.functional torch.linalg torch.fft torch.special")

# Operands may be Python numbers or 0-dim CPU tensors. Any other CPU tensor is refused.
COMPARISONS = words("eq ne lt le gt ge logical_and logical_or logical_xor isclose")
POINTWISE = COMPARISONS | words("""
    add sub subtract mul multiply div divide true_divide floor_divide remainder fmod pow atan2
    maximum minimum bitwise_and bitwise_or bitwise_xor lerp addcmul xlogy hypot
""")
# Operands may be Python numbers, but even a 0-dim CPU tensor is refused.
BOUNDS = words("clamp clip")
# These take a sequence of tensors, and refuse even a 0-dim CPU tensor in it.
JOINING = words("cat concat concatenate stack hstack vstack dstack column_stack")
# Their tensors come as separate arguments or in one sequence.
VARIADIC = words("einsum meshgrid cartesian_prod block_diag multi_dot")

# The parameters whose tensors must share a device. `-` is any other parameter, `?` marks one that
# may be a number or a 0-dim CPU tensor, and `:` gives the family of dtypes that it needs.
SIGNATURES = {
    **dict.fromkeys(words("matmul dot inner kron cross tensordot logaddexp equal"), "input other"),
    **dict.fromkeys(words("mm bmm"), "input mat2"),
    **dict.fromkeys(words("addmm baddbmm"), "input mat1 mat2"),
    **dict.fromkeys(words("cdist cosine_similarity"), "x1 x2"),
    **dict.fromkeys(words("solve lstsq"), "A B"),
    **dict.fromkeys(
        words("linear conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d"),
        "input weight bias",
    ),
    **dict.fromkeys(words("mse_loss l1_loss smooth_l1_loss huber_loss"), "input target?"),
    **dict.fromkeys(words("cross_entropy nll_loss"), "input target:class weight"),
    **dict.fromkeys(words("gather index_select"), "input - index:int"),
    **dict.fromkeys(words("scatter index_fill"), "input - index:int src?"),
    **dict.fromkeys(
        words("scatter_add scatter_reduce index_add index_copy"), "input - index:int src"
    ),
    "allclose": "input? other?",
    "addcdiv": "input tensor1 tensor2",
    "kl_div": "input? target?",
    "pairwise_distance": "x1? x2?",
    "mv": "input vec",
    "outer": "input vec2",
    "complex": "real imag",
    "polar": "abs angle",
    "binary_cross_entropy": "input target weight",
    "binary_cross_entropy_with_logits": "input target weight? - - - pos_weight?",
    "embedding": "input:int weight",
    "take_along_dim": "input indices:int",
    "masked_fill": "input mask:bool value?",
    "masked_select": "input mask:bool",
    "masked_scatter": "input mask:bool source",
    "where": "condition?:bool input?:same other?:same",
    "searchsorted": "sorted_sequence values?",
    "bucketize": "input? boundaries",
    "isin": "elements? test_elements?",
    "grid_sample": "input grid",
    "layer_norm": "input - weight bias",
    "batch_norm": "input running_mean running_var weight bias",
    "scaled_dot_product_attention": "query key value attn_mask?",
    "stft": "input - - - window",
    "istft": "input - - - window",
}
# These parameters may be None.
OPTIONAL = words("weight bias running_mean running_var window")

# The result is on the input's device and has its rank.
CASTS = {
    **dict.fromkeys(words("float double half bfloat16"), "float"),
    **dict.fromkeys(words("long int short byte char"), "int"),
    "bool": "bool",
}
RANDOM_FILLS = words("normal uniform bernoulli exponential random cauchy log_normal geometric")
SAME_RANK = words("""
    abs neg sign exp exp2 expm1 log log2 log10 log1p sqrt rsqrt square reciprocal sin cos tan asin
    acos atan sinh cosh tanh sigmoid logit erf erfinv lgamma digamma floor ceil round trunc frac
    relu leaky_relu gelu silu elu softplus logsigmoid softmax log_softmax normalize dropout
    cumsum cumprod tril triu flip fliplr flipud roll rot90 clone detach contiguous requires_grad
    isnan isinf isfinite logical_not bitwise_not nan_to_num argsort inverse inv pinv pinverse
    cholesky conj angle deg2rad rad2deg zero fill fill_diagonal clamp_min clamp_max poisson
    t transpose permute swapaxes movedim narrow pad interpolate avg_pool1d avg_pool2d avg_pool3d
    max_pool1d max_pool2d adaptive_avg_pool2d fft ifft rfft irfft fft2 ifft2 fftshift ifftshift
    multinomial diff to_dense to_sparse coalesce pin_memory
""")
# The result is on the input's device and has at least one dimension.
RESHAPING = words("""
    view reshape unsqueeze expand repeat repeat_interleave tile flatten unflatten ravel unfold fold
    broadcast_to diag diag_embed diagonal one_hot nonzero unique bincount histc affine_grid
    view_as reshape_as expand_as view_as_real view_as_complex pixel_shuffle atleast_1d atleast_2d
""")
# Without `dim` the result is 0-dim.
REDUCTIONS = words("""
    sum mean prod std var norm amax amin argmax argmin any all logsumexp nansum nanmean trace det
    count_nonzero vector_norm max min median
""")
PICKING = words("max min argmax argmin")
SPLITTING = words("chunk split unbind tensor_split")
WITH_INDICES = words("sort topk kthvalue mode cummax cummin")
TO_PYTHON = words("""
    item tolist size dim ndimension numel nelement stride element_size is_contiguous data_ptr
    is_floating_point is_complex is_tensor backward register_hook
""")

CPU_ONLY = words("apply_ map_ map2_")
NUMPY_BRIDGES = words("numpy from_numpy")
# A class with one of these leaves the move to its callers, as `Tensor` does.
TO_ARRAY = words("numpy __array__")

PLAIN_ATTRIBUTES = words("shape ndim requires_grad is_leaf is_sparse layout")
FALSE_WHEN_PLAIN = words("requires_grad is_cuda is_sparse is_meta is_quantized")
CPU_ATTRIBUTES = words("batch_sizes")  # Of a packed sequence, wherever its data is.
TENSOR_ATTRIBUTES = words("data T mT H real imag grad")
# Seeing one of these on an unknown value shows that it is a tensor, an array, or either.
ONLY_TENSORS = words("""
    size dim numel view unsqueeze permute contiguous detach clone expand_as view_as type_as
    masked_fill index_select gather softmax log_softmax sigmoid pow abs exp sqrt clamp long chunk
    unbind narrow topk mm bmm matmul norm t is_cuda get_device numpy new new_zeros new_ones
    new_full new_empty new_tensor mul div scatter repeat_interleave
""")
DESCRIBING = words("shape ndim T is_cuda device dtype")
ONLY_ARRAYS = words("astype tobytes")
ARRAYS_OR_TENSORS = words("""
    shape ndim reshape transpose squeeze flatten sum mean argmax repeat cumsum T
""")

# Views that can leave an RNN state non-contiguous.
TRANSPOSING = words("transpose permute swapaxes movedim t")
EXPANDING = words("expand expand_as broadcast_to")
PLACEMENT_QUESTIONS = words("device type is_cuda get_device")
LAYOUT_QUESTIONS = words("is_contiguous stride")
KEEPS_STRIDES = words("detach requires_grad")
MAY_RETURN_SELF = words("float contiguous")  # A new tensor is both already.
KEEPS_ORDER = words("clone tanh relu sigmoid")

# Strings, sets, lists and modules have methods of these names too.
AMBIGUOUS = words("split sort add sub normalize fill mode pad max min any all float half double")
MAY_REDUCE = frozenset(name for name in SIGNATURES if "loss" in name or "entropy" in name) | words(
    "dot inner kl_div cosine_similarity searchsorted bucketize"
)
KEEPS_DTYPE = words("t transpose permute squeeze tril triu flip clone detach contiguous")

# Methods that send a tensor or module to a device, and all those that may change where it is.
SENDING = words("to cuda")
MOVES = SENDING | words("cpu xpu to_empty")
# Code that names one of these has been written with a GPU in mind.
NAMING_DEVICES = SENDING | words("device is_cuda")
DEVICE_AWARE = MOVES | NAMING_DEVICES | words("type_as detach")
# What is done with a tensor that may be on any device.
FOLLOWING = words("device is_cuda get_device type_as cpu new new_zeros new_ones new_full")
# Methods of a module that return it.
CHAINING = MOVES | words("eval train float double half bfloat16 requires_grad_ apply")
MODULE_ONLY = words("eval parameters")  # Methods which show that an unknown value is a module.
FILLING = words("append insert add extend update setdefault")
CHANGING = MOVES | FILLING
SKIPPING = words("skipif skipunless")
BROADCASTING = words("where complex polar")

ARITHMETIC_METHODS = words("__add__ __sub__ __mul__ __truediv__ __matmul__ __torch_function__")

# Tests of what a value is, and classes that no tensor belongs to.
TENSOR_TESTS = words("is_tensor is_torch_tensor")
SCALAR_TYPES = words("int float bool str")
CONTAINER_TYPES = words("list tuple dict set")
NOT_TENSOR_TYPES = SCALAR_TYPES | CONTAINER_TYPES | words("ndarray sequence mapping number")
