"""Where a move would stop a failure, how to write its device, and whether that is safe."""
