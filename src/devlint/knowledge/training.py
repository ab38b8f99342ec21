"""The parts of a training script that torch provides: loaders, optimizers, wrappers and devices."""

from devlint.knowledge import words

# Their batches are where their data is.
LOADERS = frozenset(
    [
        *(
            "torch.utils.data.DataLoader",
            "torch_geometric.data.DataLoader",
            "monai.data.DataLoader",
        ),
        *(
            f"torch_geometric.loader.{name}"
            for name in words("DataLoader DenseDataLoader NeighborLoader LinkNeighborLoader")
        ),
    ]
)
# The parameters of `DataLoader`, in order.
LOADER_PARAMETERS = tuple(
    "dataset batch_size shuffle sampler batch_sampler num_workers collate_fn pin_memory".split()
)
# The methods through which an object hands out rows or batches.
SERVING_METHODS = words("__getitem__ __iter__ __next__ next")
# Workers can use CUDA if they aren't forked. By default they are only on Linux, before Python 3.14.
START_METHODS = words("set_start_method get_context")
# These draw from a CPU generator unless they are given another, by the position of that argument.
SHUFFLERS = {"torch.utils.data.random_split": 2, "torch.utils.data.RandomSampler": 3}

# A function that names one of these runs a model on its data.
TRAINING = words("backward zero_grad eval")
RUNNING = TRAINING | words("no_grad inference_mode")

# What gets one of these is a model. Optimizers have a `state_dict` too, and trainers a `train`.
OF_MODELS = words("eval parameters named_parameters requires_grad_")
GATHERING = words("gather_for_metrics all_gather")  # Accelerate's and Fabric's keep the device.
# These build the class that a setting names.
INSTANTIATING = words("hydra.utils.instantiate")
# Their builders choose a device, or wrap a model that has one.
PLACING_PACKAGES = words("""
    whisper clip sentence_transformers ultralytics vllm deepspeed accelerate peft apex colossalai
    torch lightning pytorch_lightning transformers copy
""")

# Called for their effect alone, these leave a model where it is.
READING = (
    "torch.onnx.",
    "torch.jit.",
    "torch.save",
    "torch.nn.utils.",
    "logging.",
    "pickle.",
    "wandb.",
    "mlflow.",
)

EAGER_OPTIMIZERS = words("Adagrad")  # They make their state at once. The others wait for a step.

# What starts a function elsewhere: its name for the function, and how many arguments it adds.
LAUNCHERS = {
    **dict.fromkeys(
        words("multiprocessing.Process torch.multiprocessing.Process threading.Thread"),
        ("target", 0),
    ),
    "torch.multiprocessing.spawn": ("fn", 1),
}

# These call their first argument with the others.
CALLING = words("torch.utils.checkpoint.checkpoint")

# Whether there is an accelerator. The first kind of test says nothing else.
AVAILABILITY = words("torch.cuda.is_available")
HARDWARE_TESTS = AVAILABILITY | words("""
    torch.cuda.device_count torch.accelerator.is_available torch.accelerator.device_count
""")
ACCELERATOR = "torch.accelerator.current_accelerator"  # It gives a kind of device, with no index.
ANY_ACCELERATOR = "accelerator"  # What that device is named.
DEVICE_MAKERS = words("""
    torch.device torch.cuda.current_device torch.accelerator.current_accelerator
    torch.accelerator.current_device_index torch.accelerator.current_device_idx
""")
