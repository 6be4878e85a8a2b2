import io
import tracemalloc
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis.extra import numpy as arrays

from bowlab.core.archives import read_member


def saved(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def zipped(content):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.npy", content)
    return zipfile.ZipFile(buffer)


KINDS = arrays.scalar_dtypes() | arrays.unicode_string_dtypes() | arrays.byte_string_dtypes()


@given(arrays.arrays(KINDS, arrays.array_shapes(min_dims=0, min_side=0)))
def test_a_member_is_read_as_numpy_reads_it(array):
    for content in (saved(array), saved(array.T)):
        found, expected = read_member(zipped(content), "a.npy"), np.load(io.BytesIO(content))
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        assert found.tobytes("A") == expected.tobytes("A")
        assert found.flags.writeable


def test_a_member_of_several_blocks():
    array = np.arange(100_001.0)
    assert np.array_equal(read_member(zipped(saved(array)), "a.npy"), array)


@pytest.mark.parametrize("fault", ["padded", "cut short", "a header that claims 8 TB"])
def test_a_member_of_another_size_than_its_header_says_is_refused_unread(fault):
    content = saved(np.arange(10.0))
    claim = b"(1000000000000,), }"
    archive = zipped(
        {
            "padded": content + bytes(20_000_000),
            "cut short": content[:-8],
            "a header that claims 8 TB": content.replace(b"(10,), }".ljust(len(claim)), claim),
        }[fault]
    )
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="but its header says"):
            read_member(archive, "a.npy")
        assert tracemalloc.get_traced_memory()[1] < 1e6
    finally:
        tracemalloc.stop()


def test_pickled_objects_are_never_loaded():
    with pytest.raises(ValueError, match="pickled objects"):
        read_member(zipped(saved(np.array([{}]))), "a.npy")


def test_a_sound_array_that_does_not_fit_is_not_called_damaged(monkeypatch):
    archive = zipped(saved(np.arange(10.0)))
    monkeypatch.setattr(np, "empty", lambda *_: bytearray(2**62))
    with pytest.raises(MemoryError):
        read_member(archive, "a.npy")
