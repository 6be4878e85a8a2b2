"""From images to descriptors, codebooks and bags."""
