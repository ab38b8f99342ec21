"""Internal. A pretend GPU: CPU tensors whose storage says where they would be.

`records`, `sites`, `expectations`, `tally` and `backups` are plain Python.
The rest imports torch.
"""
