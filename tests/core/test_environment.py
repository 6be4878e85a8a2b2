import pytest

from bowlab import InputError
from bowlab.core.environment import cache_limit, requested_jobs


@pytest.mark.parametrize(
    ("read", "variable", "wrong", "advice", "right", "value"),
    [
        (cache_limit, "BOWLAB_CACHE_GB", "2GB", "a number, 0 or more", "0.5", 5e8),
        (requested_jobs, "BOWLAB_JOBS", "0", "1 or more", "3", 3),
        (requested_jobs, "BOWLAB_JOBS", "all", "-1 for all cores", "-1", -1),
    ],
)
def test_a_wrong_variable_is_named(monkeypatch, read, variable, wrong, advice, right, value):
    monkeypatch.setenv(variable, wrong)
    with pytest.raises(InputError, match=f"{variable} must be.*{advice}"):
        read()
    monkeypatch.setenv(variable, right)
    assert read() == value
