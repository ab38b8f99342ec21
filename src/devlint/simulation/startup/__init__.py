"""This folder is put on a child's `PYTHONPATH`, so it must hold nothing but `sitecustomize`."""
