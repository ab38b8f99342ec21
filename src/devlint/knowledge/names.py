"""Every naming convention. A name is the weakest evidence, and matches by whole words."""

from functools import cache

from devlint.knowledge import words

# What people call a model or a loss of unknown class, and an object that holds settings.
MODELS = words("model _model module net network")
SETTINGS = words("args opt opts options config cfg conf hparams params flags settings")
# Methods that are called with a model's inputs or outputs, whatever their class.
RUNNING_METHODS = words("forward backward update step compute")
# Parameters with these names hold neither numbers nor settings.
TENSORS = words("""
    img imgs image images boxes bboxes logits preds feats embeddings hidden_states pixel_values
    grad_output
""")
# And these may well be numbers, even as a model's first argument.
NUMBERS = words("""
    t time timestep step epoch n num size batch_size length seq_len shape pos idx index scale alpha
    temperature
""")
# The endings of classes that prepare data on the CPU.
_DATA_CLASSES = tuple(
    """Dataset DataModule FeatureExtractor FeatureExtractionMixin Tokenizer TokenizerBase Collator
    CollatorMixin ProcessorMixin ImageProcessingMixin""".split()
)
_COLLATING = words("collate collator collater collation collating")
_HOST_CODE = words("""
    data dataset datasets dataio dataloader dataloaders datamodule datamodules preprocess
    preprocessing plot plots plotting plotly vis viz visualize visualizer visualization tests
""")
_TRANSFORMS = words("transform transforms frontend frontends augmentations")
_SCORING = words("loss criterion metric matcher assigner")
_LOSS_FUNCTIONS = [("loss", ending) for ending in ("fn", "fct", "func", "function", "f")]
_HOST = words("cpu host np numpy")
_LENGTHS = _HOST | words(
    "len lens length lengths size sizes shape shapes idx index indices offsets"
)
_COMPONENTS = words("""
    vae unet backbone transformer discriminator critic actor policy teacher student vocoder
    text_encoder image_encoder vision_encoder audio_encoder
""")
_PREPROCESSING = words("transform transforms preprocess")
_IMAGES = words("image img im pil frame imread")
_RECORDS = words("""
    text texts caption captions prompt prompts name names path paths meta metas info infos
    question questions answer answers sentence sentences mode
""")
_GPU = words("cuda gpu gpus ngpu ngpus multigpu usecuda usegpu")
_NO_GPU = words("nocuda nogpu")
_LOADERS = words("loader dataloader trainloader testloader valloader validloader dl")
_WEIGHTS = words("weight weights model models checkpoint checkpoints ckpt statedict")
_WITHOUT_WEIGHTS = words("sched scheduler schedulers scaler loader dataloader sampler")
_INDICES = words("gpu gpus gpuid cuda rank id ids index idx ordinal")
_DEVICE_TYPES = words("cpu cuda mps xpu")


@cache
def split(name: str) -> tuple[str, ...]:
    """`args.useGPU2` has the words args, use and gpu."""
    spaced = ""
    for before, letter, after in zip(f" {name}", name, f"{name[1:]} ", strict=False):
        starts_word = letter.isupper() and (before.islower() or after.islower())
        spaced += " " * starts_word + letter if letter.isalpha() else " "
    return tuple(spaced.lower().split())


@cache
def is_device(name: str) -> bool:
    return name.lower().rpartition("_")[2] == "device"


def is_settings(path: str) -> bool:
    return path.rpartition(".")[2].lower() in SETTINGS


def is_device_text(text: str) -> bool:
    kind, colon, index = text.partition(":")
    return kind in _DEVICE_TYPES and (index.isdigit() or not colon)


def is_gpu_index(name: str) -> bool:
    return not _INDICES.isdisjoint(split(name.rpartition(".")[2]))


def may_be_tensor_type(name: str) -> bool:
    return name.lower().endswith(("tensor", "type"))


@cache
def is_dtype(name: str) -> bool:
    return split(name)[-1:] == ("dtype",)


@cache
def is_on_host(name: str) -> bool:
    return not _HOST.isdisjoint(split(name))


@cache
def is_loader(name: str) -> bool:
    return not _LOADERS.isdisjoint(split(name)[-1:])


@cache
def is_collating(name: str) -> bool:
    return not _COLLATING.isdisjoint(split(name))


def is_data_class(name: str) -> bool:
    return name.endswith(_DATA_CLASSES) or is_collating(name)


def is_transform(class_name: str) -> bool:
    return not _TRANSFORMS.isdisjoint(split(class_name))


def is_host_code(name: str) -> bool:
    """Whether a function, class, file or folder of this name is for data, plots or tests."""
    return is_data_class(name) or not _HOST_CODE.isdisjoint(split(name))


def scores_outputs(name: str) -> bool:
    """Whether a class of this name is given what a model returns."""
    return not _SCORING.isdisjoint(split(name))


def is_private(name: str) -> bool:
    return name.startswith("_") and not name.endswith("__")


def is_test(name: str) -> bool:
    """Whether pytest collects a function of this name, and gives it its arguments."""
    return name.startswith("test_")


def is_test_file(name: str) -> bool:
    return name.startswith("test") or name.endswith(("_test", "_tests"))


def is_index(name: str) -> bool:
    """Whether it is like `args.gpu` or `gpu_id`, and not like `use_gpu` or `n_gpu`."""
    found = split(name.rpartition(".")[2])
    return found == ("gpu",) or (len(found) > 1 and found[-1] in _INDICES - _GPU)


@cache
def is_model(name: str) -> bool:
    """Whether it is named like `model`, `vq_model` or `net_g`."""
    found = split(name)
    return not MODELS.isdisjoint(found[-1:]) or (found[:1] == ("net",) and len(found[-1]) == 1)


@cache
def is_component(name: str) -> bool:
    """Whether it is named like a well-known part of a model, such as `vae` or `text_encoder`."""
    found = split(name)
    return not _COMPONENTS.isdisjoint([*found[-1:], "_".join(found[-2:])])


@cache
def is_image(name: str) -> bool:
    return not _IMAGES.isdisjoint(split(name))


@cache
def is_preprocessing(name: str) -> bool:
    return not _PREPROCESSING.isdisjoint(split(name)[-1:])


def prepares_input(method: str) -> bool:
    """A model's `transform` or `data_preprocessor` takes raw data, and may move it."""
    return is_preprocessing(method) or any(word.startswith("preprocess") for word in split(method))


@cache
def is_lengths(name: str) -> bool:
    """Whether an argument is named like lengths or indices, which models take on the CPU."""
    return not _LENGTHS.isdisjoint(split(name))


@cache
def is_record(name: str) -> bool:
    """Whether it is named like text, or like other parts of a batch that aren't tensors."""
    return not _RECORDS.isdisjoint(split(name))


@cache
def is_loss(name: str) -> bool:
    """Whether a callable is named like `criterion`, `val_criterion` or `loss_fn`."""
    found = split(name)
    return "criterion" in found or found[-2:] in _LOSS_FUNCTIONS


def is_pretrained_model(name: str) -> bool:
    """Whether a Hugging Face class is named like `AutoModel` or `BertForMaskedLM`."""
    return not {"model", "for"}.isdisjoint(split(name)) and not is_data_class(name)


def is_weights(name: str) -> bool:
    found = split(name)
    return not _WEIGHTS.isdisjoint(found) or {"state", "dict"} <= {*found}


def loads_weights(callee: str) -> bool:
    found = split(callee)
    is_loading = found[-2:] == ("state", "dict") and not {"load", "set"}.isdisjoint(found)
    return is_loading and _WITHOUT_WEIGHTS.isdisjoint(found)


@cache
def means_gpu(name: str) -> bool | None:
    """The truth of a setting such as `args.cuda` or `no_gpu` when a GPU is in use."""
    found = split(name)
    if not _GPU.isdisjoint(found):
        return {"no", "disable"}.isdisjoint(found)
    is_cpu = found[-1:] == ("cpu",) or found[-2:] == ("cpu", "only")
    return False if is_cpu or not _NO_GPU.isdisjoint(found) else None
