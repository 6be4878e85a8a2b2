group_near_copies: [neu-steel]  # its neighbouring files are near copies
