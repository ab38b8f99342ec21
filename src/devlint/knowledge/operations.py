"""What tensor operations do with dtypes, ranks and layout, which `declared` doesn't say.

A name stands for the method and for the function in each namespace, and for the in-place form.
"""

from devlint.knowledge import words

COMPARISONS = words("""
    eq ne lt le gt ge greater greater_equal less less_equal not_equal logical_and logical_or
    logical_xor isclose
""")
# Operands may be Python numbers, but even a 0-dim CPU tensor is refused.
BOUNDS = words("clamp clip clamp_min clamp_max")
# These take a sequence of tensors, and refuse even a 0-dim CPU tensor in it.
JOINING = words("cat concat concatenate stack hstack vstack dstack column_stack row_stack")

# The family of dtypes that each parameter needs.
FAMILIES = {
    **dict.fromkeys(words("cross_entropy nll_loss"), (("target", "class"),)),
    **dict.fromkeys(
        words("""
        gather index_select index_fill index_add index_copy index_reduce scatter scatter_add
        scatter_reduce take put
        """),
        (("index", "int"),),
    ),
    **dict.fromkeys(words("masked_fill masked_select masked_scatter"), (("mask", "bool"),)),
    **dict.fromkeys(words("embedding embedding_bag"), (("input", "int"), ("indices", "int"))),
    "take_along_dim": (("indices", "int"),),
    "where": (("condition", "bool"), ("input", "same"), ("other", "same")),
}
CASTS = {
    **dict.fromkeys(words("float half bfloat16"), "float"),
    "double": "double",
    **dict.fromkeys(words("long int short byte char"), "int"),
    "bool": "bool",
}
RANDOM_FILLS = words("normal uniform bernoulli exponential random cauchy log_normal geometric")
# They have no kernel for a GPU.
CPU_KERNELS = words("pin_memory histogram histogramdd to_mkldnn")

# The result has the rank of the first tensor, as that of a pointwise operation on one does.
SAME_RANK = RANDOM_FILLS | words("""
    softmax log_softmax normalize dropout cumsum cumprod cummax cummin tril triu flip fliplr flipud
    roll rot90 detach contiguous requires_grad sort topk argsort inverse inv pinverse cholesky
    fill_diagonal poisson t transpose permute swapaxes movedim narrow pad interpolate avg_pool1d
    avg_pool2d avg_pool3d max_pool1d max_pool2d adaptive_avg_pool2d fft ifft rfft irfft fft2 ifft2
    fftshift ifftshift multinomial diff to_dense to_sparse coalesce pin_memory scatter scatter_add
    scatter_reduce index_select index_add index_copy index_fill index_put index_reduce
""")
# The result has the input's dtype, and at least one dimension unless the shape given is empty.
RESHAPING = words("""
    view reshape unsqueeze expand repeat repeat_interleave tile flatten unflatten ravel unfold fold
    broadcast_to diag diag_embed diagonal one_hot nonzero unique bincount histc affine_grid
    view_as reshape_as expand_as view_as_real pixel_shuffle atleast_1d atleast_2d
""")
SHAPED_AS_OTHER = words("view_as reshape_as expand_as")
# In place, these change the rank.
RESIZING = words("resize resize_as set as_strided")
# The result has at least one dimension.
WITH_DIMENSIONS = JOINING | words("""
    mm bmm mv addmm addmv addbmm addr baddbmm outer ger cross cdist solve
    bilinear conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d embedding
    embedding_bag masked_select grid_sample layer_norm batch_norm group_norm instance_norm rms_norm
    scaled_dot_product_attention stft istft meshgrid cartesian_prod block_diag linear
    take_along_dim pinv
""")
BROADCASTING = words("where masked_scatter")  # As pointwise operations do.
# The result has the rank of their index.
SHAPED_BY_SECOND = words("gather take")
# Without `dim` the result is 0-dim.
REDUCTIONS = words("""
    sum mean prod std var norm amax amin argmax argmin any all logsumexp nansum nanmean trace
    count_nonzero vector_norm max min median nanmedian
""")
PICKING = words("max min argmax argmin")
SPLITTING = words("chunk split unbind tensor_split")
# With `dim` they give values and indices.
INDICES_WITH_DIM = words("max min median nanmedian")
# They give one tensor, unless a flag such as `return_indices` asks for more. Each has the number of
# positional arguments between its input and the first such flag.
MORE_ON_REQUEST = {
    **dict.fromkeys(words("atleast_1d atleast_2d atleast_3d unique_consecutive"), 0),
    **dict.fromkeys(words("unique adaptive_max_pool1d adaptive_max_pool2d adaptive_max_pool3d"), 1),
    **dict.fromkeys(words("fractional_max_pool2d fractional_max_pool3d"), 3),
    **dict.fromkeys(words("max_pool1d max_pool2d max_pool3d"), 5),
}
TO_PYTHON = words("""
    item tolist size dim ndimension numel nelement stride element_size is_contiguous data_ptr
    is_floating_point is_complex is_tensor backward register_hook
""")

CPU_ONLY = words("apply_ map_ map2_")
RNG_SETTERS = words("torch.set_rng_state torch.random.set_rng_state")  # The state is on the CPU.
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
ONLY_ARRAYS = words("astype tobytes toarray todense tocoo tocsr tocsc tolil")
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
AMBIGUOUS = words("split sort add sub mode max min any all float half double")
# Arrays, frames, paths, queues or everyday objects have these, so they need a proven tensor.
EVERYDAY = words("""
    absolute adjoint cov corrcoef dequantize dist divide fix greater histogram indices less lu
    multiply negative positive prelu put qr quantile resize select subtract svd take values
    to_sparse_coo to_sparse_csr to_sparse_csc
""")
# Arrays and sparse matrices have these too, so one of the operands has to be a proven tensor.
ARRAY_PRODUCTS = words("dot")
KEEPS_DTYPE = words("t transpose permute squeeze tril triu flip clone detach contiguous")

# With pointwise arithmetic, these give float64 if their first tensor is that.
KEEPS_DOUBLE = words("cumprod cumsum roll repeat expand")
TESTS = COMPARISONS | words("""
    isnan isinf isfinite isposinf isneginf isreal signbit logical_not
""")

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
OF_MODULES = MODULE_ONLY | words("train zero_grad state_dict named_parameters")
CHANGING = MOVES | FILLING
SKIPPING = words("skipif skipunless")
EXITING = words("sys.exit os._exit exit quit")

PRODUCTS = words("mm bmm spmm matmul einsum")

# Tests of what a value is, and classes that no tensor belongs to.
TENSOR_TESTS = words("is_tensor is_torch_tensor")
SCALAR_TYPES = words("int float bool str")
CONTAINER_TYPES = words("list tuple dict set")
NOT_TENSOR_TYPES = SCALAR_TYPES | CONTAINER_TYPES | words("ndarray sequence mapping number")
