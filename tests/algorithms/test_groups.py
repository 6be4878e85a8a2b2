import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components

from bowlab.algorithms.groups import join_groups


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=20))
def test_joining_is_the_closure_of_sharing_a_group(rows):
    first, second = np.array(rows).T
    shares = (first[:, None] == first) | (second[:, None] == second)
    assert join_groups(first, second).tolist() == connected_components(shares)[1].tolist()
