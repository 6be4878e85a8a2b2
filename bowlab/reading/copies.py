def group_copies(d):
    return d


def with_copies(i, y, g):
    return g
