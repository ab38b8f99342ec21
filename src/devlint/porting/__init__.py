"""Internal. Repairs what names CUDA, so that a project ends up with one choice of device."""
