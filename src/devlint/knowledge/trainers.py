"""The trainers that users subclass, and that move the model and its batches but nothing else."""

from devlint.knowledge import words

PACKAGES = words("transformers trl sentence_transformers")  # Their names end in `Trainer`.
# It is given the moved model, and then a moved batch.
LOSS_HOOK = "compute_loss"
