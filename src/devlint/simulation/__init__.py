"""Internal. A pretend GPU: CPU tensors whose storage says where they would be.

`session` starts it, and imports torch. What `child` and `runtime` import before is plain Python.
"""
