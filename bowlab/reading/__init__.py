"""Reading images, folders and label tables into a `Dataset`. Start at loading.py."""
