"""Libraries around torch: their base classes, hooks and conventions."""

from devlint.knowledge import words

# Never looked for in the project, even if a folder has the same name.
EXTERNAL = words("torch numpy")
# Their checkpoints hold CPU tensors, wherever the model was.
SAVING_CPU_DATA = words("torch_xla")
# Their tensors have `.numpy()` too, but no `.cpu()` to go with it.
OTHER_FRAMEWORKS = words("tensorflow keras jax flax paddle mindspore onnx_ir onnxscript tinygrad")

# Base classes by package and class name. A name that starts with `*` matches by its ending.
#   module: an `nn.Module`       device: has a live `self.device`     lightning: has the hooks below
#   data: prepares CPU data      closed: known to define no `device`
_LIGHTNING = {
    "LightningModule": "module device lightning",
    "LightningDataModule": "data",
}
BASES = {
    "torch": {
        **dict.fromkeys(
            words("Module Sequential ModuleList ModuleDict _Loss _WeightedLoss"), "module closed"
        ),
        **dict.fromkeys(words("*Dataset *Sampler DataLoader *DataPipe"), "data"),
        "Optimizer": "optimizer",
        **dict.fromkeys(words("ScriptModule GraphModule"), "module"),
    },
    "torchvision": {"*Dataset": "data", "*Folder": "data"},
    "lightning": _LIGHTNING,
    "pytorch_lightning": _LIGHTNING,
    "torchmetrics": {"Metric": "module device metric"},
    "transformers": {
        "*Model": "module device",
        **dict.fromkeys(words("*Processor *ProcessorMixin *Extractor *Tokenizer"), "data"),
    },
    "diffusers": {"ModelMixin": "module device", "DiffusionPipeline": "device"},
    "torch_geometric": {"MessagePassing": "module", "*Dataset": "data"},
    "pyro": {"PyroModule": "module closed"},
    "abc": {"ABC": "closed"},
    "typing": {"Generic": "closed", "Protocol": "closed"},
    "builtins": {"object": "closed"},
}

# Lightning has moved the batch when it calls these.
LIGHTNING_BATCH_HOOKS = words("""
    training_step validation_step test_step predict_step on_after_batch_transfer
    on_train_batch_start on_train_batch_end on_validation_batch_start on_validation_batch_end
    on_test_batch_start on_test_batch_end on_predict_batch_start on_predict_batch_end
""")
# The parameters are on the CPU during these.
LIGHTNING_BUILDING_HOOKS = words("""
    setup configure_model configure_callbacks prepare_data on_load_checkpoint on_fit_end teardown
""")
# In these, the trainer has chosen the device that the module is about to move to.
LIGHTNING_PLACED_HOOKS = words("setup configure_model on_load_checkpoint")
LIGHTNING_DEFAULT_DEVICE_HOOK = "configure_model"  # That device is the default while it runs.
LIGHTNING_TRANSFER_HOOK = "transfer_batch_to_device"  # It moves batches in the trainer's place.
LIGHTNING_ITERATOR = "dataloader_iter"  # A step whose parameter has this name gets unmoved batches.
TRAINERS = words("lightning.Trainer lightning.pytorch.Trainer pytorch_lightning.Trainer")
# These leave the module on the CPU, as is all that they return.
TRAINER_RUNS = words("fit validate test predict")
LIGHTNING_DATA_HOOKS = words("""
    on_before_batch_transfer transfer_batch_to_device train_dataloader val_dataloader
    test_dataloader predict_dataloader
""")
# These accept a tensor on any device.
LOGGING_METHODS = words("log log_dict save_hyperparameters info debug warning format")
METRIC_HOOKS = words("update compute")

# Fabric and Accelerate: these return models and loaders that are placed together.
PLACING_METHODS = words("""
    prepare prepare_model prepare_data_loader setup setup_module setup_dataloaders to_device
""")
# Their objects, and what those are usually called.
ACCELERATE, FABRIC = "accelerate.Accelerator", "lightning.Fabric"
FRAMEWORKS = {
    ACCELERATE: ACCELERATE,
    **dict.fromkeys((FABRIC, "lightning.fabric.Fabric", "lightning_fabric.Fabric"), FABRIC),
}
FRAMEWORK_VARIABLES = {"accelerator": ACCELERATE, "fabric": FABRIC}
# These return their arguments in order, with models and loaders placed and all else as it was.
PREPARING = {
    ACCELERATE: words("prepare prepare_model prepare_data_loader"),
    FABRIC: words("setup setup_module setup_dataloaders"),
}
NOT_PLACING_OPTIONS = words("device_placement cpu")  # Of their constructors.
# Within these scopes, factories have a default device.
DEFAULT_DEVICE_SCOPES = words("init_module init_tensor init_empty_weights init_on_device")

# Methods of a Hugging Face model that run it, and the arguments that must be on its device.
MODEL_METHODS = words("forward generate")
MAY_MOVE_INPUTS = words("generate")  # Recent releases do for decoder-only models.
MODEL_INPUTS = words("input_ids inputs_embeds pixel_values input_features attention_mask")
MODEL_MASK = "attention_mask"  # transformers 5 moves one with two dimensions itself.
# Where code names one of these, a loader that is handed in may move its own batches.
PLACING_LOADERS = words("""
    Accelerator accelerator Fabric fabric setup_dataloaders deepspeed xm MpDeviceLoader
""")
# torchmetrics classes whose state is a tensor. Their names may start with the kind of task.
METRIC_TASKS = ("", "Binary", "Multiclass", "Multilabel")
METRICS = tuple(
    """Accuracy Precision Recall F1Score FBetaScore Specificity ConfusionMatrix JaccardIndex
    CohenKappa MeanSquaredError MeanAbsoluteError R2Score MeanMetric SumMetric""".split()
)
# These only add 0-dim sums to their state, so on a GPU they take CPU tensors too.
SUMMING_METRICS = words("""
    MeanMetric SumMetric MeanSquaredError MeanAbsoluteError R2Score BinaryAccuracy BinaryPrecision
    BinaryRecall BinaryF1Score BinaryFBetaScore BinarySpecificity
""")

PLATES = words("pyro.plate pyro.primitives.plate pyro.iarange")
AUTOGUIDE_PACKAGES = ("pyro.infer.autoguide.", "pyro.contrib.autoguide.")
DISTRIBUTION_PACKAGES = ("torch.distributions.", "pyro.distributions.")

# Packages whose functions turn their arguments into NumPy arrays, and the ones that don't.
ARRAY_PACKAGES = words("numpy pandas sklearn matplotlib scipy seaborn")
NOT_CONVERTING = words("""
    shape ndim size isscalar iterable dtype finfo iinfo result_type issubdtype seed title xlabel
    ylabel text figure subplot subplots savefig legend train_test_split shuffle zeros ones empty
    eye from_dlpack issparse isspmatrix isspmatrix_coo isspmatrix_csc
    isspmatrix_csr float64 double array_equal array_equiv base_repr binary_repr bmat bytes identity
    broadcast_shapes format_float_positional format_float_scientific tri tril_indices triu_indices
    diag_indices_from tril_indices_from triu_indices_from rand randn random random_integers
    random_sample ranf sample standard_cauchy standard_exponential standard_normal
""")
# The position of a size or an axis, which NumPy reads as Python integers.
INTEGERS_AT = {
    "full": 0,
    **dict.fromkeys(words("reshape sum mean prod std var min max argmin argmax cumsum"), 1),
    **dict.fromkeys(words("linspace logspace normal uniform beta binomial"), 2),
}
# NumPy functions that only slice a tensor, or call its own method, and so give tensors back.
SPLITTING_TENSORS = words("split array_split hsplit vsplit dsplit")
KEEPING_TENSORS = words("swapaxes squeeze nonzero real imag")
# NumPy functions whose result has dimensions, and ones whose result has their input's.
ARRAY_MAKERS = words("""
    zeros ones empty full eye identity arange linspace logspace stack concatenate vstack hstack
    tile repeat outer pinv inv permutation meshgrid triu tril
""")
ARRAY_ELEMENTWISE = words("array asarray exp log sqrt abs sin cos power clip")

# These errors are caught on purpose where code probes what a value is.
PROBING_ERRORS = words("typeerror attributeerror")
# Functions that make a dataset's transform out of callables.
COMPOSING = words("Compose")
# The arguments through which loaders and datasets take code that prepares data.
DATA_ARGUMENTS = words("collate_fn transform target_transform")
# By the start of their names, the callback hooks during which the module is on its device.
RUNNING_HOOKS = ("on_train", "on_validation", "on_test")
