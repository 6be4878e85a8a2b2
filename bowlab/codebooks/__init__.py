"""From descriptors to words, and from words to bags."""
