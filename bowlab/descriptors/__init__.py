"""From an image to its local descriptors."""
