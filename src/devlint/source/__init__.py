"""Internal. From bytes to text, positions and lazily parsed LibCST trees."""
