"""How far a measure would move if other test images had been collected.

A group of images has an *influence* on a measure: the measure with the group, less the measure
without it. By the jackknife, the measure's variance is about the sum of the squared influences.
A *resample* gives each group a random sign, and shifts the measure by

    shift = Σ sign × influence,

so the shifts have that variance too. Unlike variances, shifts can be subtracted and averaged. If a
group keeps its signs in every run and method, the shifts of a mean difference are the mean
difference of the shifts, and a few numbers for each measurement replace one for each image.
"""

import numpy as np
from numpy.typing import NDArray

N_RESAMPLES = 60  # they give a standard deviation to within about 9%

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
Shape = tuple[int, int]


def signs_of(hashes: NDArray[np.uint64]) -> Floats:
    """+1 or -1 for each group and resample, (n_groups, N_RESAMPLES): the bits of a group's hash."""
    bits = (hashes[:, None] >> np.arange(N_RESAMPLES, dtype=np.uint64)) & np.uint64(1)
    return 2.0 * bits - 1


def resampled_shifts(influences: Floats, signs: Floats) -> Floats:
    """The measure's shift in each resample, from the groups' `influences` and their `signs`."""
    n_groups = len(influences)
    jackknife_factor = np.sqrt((n_groups - 1) / n_groups)
    return jackknife_factor * (influences - influences.mean()) @ signs


def effective_groups(sizes: Indices) -> float:
    """How many equal groups are worth as much as groups of these `sizes` (Kish's formula).

    >>> effective_groups(np.array([5, 5, 5])), round(effective_groups(np.array([98, 1, 1])), 2)
    (3.0, 1.04)
    """
    return float(sizes.sum() ** 2 / np.sum(sizes**2))


def mean_of_ratios(
    numerators: Floats, denominators: Floats, groups: Indices, ratios: Indices, shape: Shape
) -> tuple[float, Floats]:
    """A measure that is a mean of ratios of sums, and each group's influence on it.

    Accuracy is one such ratio: right answers over images. Micro F1 is another: twice the hits
    over the times that a concept was said or was true. Mean class accuracy and macro F1 have one
    ratio for each class. A ratio of 0 to 0 counts as 0.

    Parameters
    ----------
    numerators, denominators : ndarray of shape (n_terms,)
        The terms of the sums, such as one for each image.
    groups, ratios : ndarray of shape (n_terms,)
        The group that each term comes from, and the ratio that it adds to.
    shape : (int, int)
        The number of groups, and of ratios.

    Returns
    -------
    measure : float
    influences : ndarray of shape (n_groups,)

    Examples
    --------
    >>> is_right, one_ratio = np.array([1.0, 0.0]), np.zeros(2, int)
    >>> mean_of_ratios(is_right, np.ones(2), np.arange(2), one_ratio, (2, 1))
    (0.5, array([ 0.5, -0.5]))
    """
    n_groups, n_ratios = shape
    numerator_totals = np.bincount(ratios, numerators, n_ratios)
    denominator_totals = np.bincount(ratios, denominators, n_ratios)
    values = _divide(numerator_totals, denominator_totals, otherwise=np.zeros(n_ratios))

    # A share is all that one group adds to one ratio.
    shares, share_of_term = np.unique(groups * n_ratios + ratios, return_inverse=True)
    group_of_share, ratio_of_share = np.divmod(shares, n_ratios)
    # A ratio that rests on one group would go with it, and leave the mean of the other ratios.
    mean_of_others = (values.sum() - values) / max(n_ratios - 1, 1)
    without_share = _divide(
        numerator_totals[ratio_of_share] - np.bincount(share_of_term, numerators),
        denominator_totals[ratio_of_share] - np.bincount(share_of_term, denominators),
        otherwise=mean_of_others[ratio_of_share],
    )
    changes = (values[ratio_of_share] - without_share) / n_ratios
    return float(values.mean()), np.bincount(group_of_share, changes, n_groups).astype(float)


def _divide(
    numerators: NDArray[np.number], denominators: NDArray[np.number], otherwise: Floats
) -> Floats:
    """Each numerator over its denominator, or the value in `otherwise` where that is 0."""
    return np.divide(numerators, denominators, out=otherwise.copy(), where=denominators > 0)
