"""Internal. A pretend GPU: CPU tensors whose storage says where they would be.

`records`, `sites` and `expectations` are plain Python. The rest imports torch.
"""
