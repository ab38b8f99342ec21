"""Stand-ins for the parts of torch that the mode doesn't see. Each file has `install(patches)`."""
