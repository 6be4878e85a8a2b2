group_near_copies: true  # neu-steel's neighbouring files are near copies
