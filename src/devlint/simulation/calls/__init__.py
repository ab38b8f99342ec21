"""What torch's functions do on the pretend GPU. Each file has `HANDLERS`, by name."""
