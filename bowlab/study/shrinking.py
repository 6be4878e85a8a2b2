"""Making a saved figure narrower, as a whole, where it cannot be drawn again."""

import io
import re
from collections.abc import Mapping
from itertools import accumulate

from PIL import Image

from bowlab.study.style import DPI

_PAGE_SIZE = re.compile(rb"/MediaBox\s+\[\s+0\s+0\s+([\d.]+)\s+([\d.]+)\s+\]")


def shrunk(files: Mapping[str, bytes], factor: float) -> dict[str, bytes] | None:
    """Scale a figure's files.

    Parameters
    ----------
    files : mapping
        The contents of its PDF, SVG and PNG, by their paths.
    factor : float
        The new width over the old.

    Returns
    -------
    dict or None
        The new contents by the same paths, or None if a file is not as matplotlib writes it.
    """
    scalers = {"pdf": _scaled_pdf, "svg": _scaled_svg, "png": _scaled_png}
    try:
        return {
            path: scalers[path.rpartition(".")[2]](content, factor)
            for path, content in files.items()
        }
    except (ValueError, OSError):
        return None


def _scaled_png(png: bytes, factor: float) -> bytes:
    """The same picture, with its width and height multiplied by `factor`."""
    picture = Image.open(io.BytesIO(png))
    size = round(picture.width * factor), round(picture.height * factor)
    buffer = io.BytesIO()
    picture.resize(size, Image.Resampling.LANCZOS).save(buffer, "png", dpi=(DPI, DPI))
    return buffer.getvalue()


def _scaled_svg(svg: bytes, factor: float) -> bytes:
    """The drawing follows the size of its frame, since it has a `viewBox`."""
    size = _found(rb'width="([\d.]+)pt" height="([\d.]+)pt"(?= viewBox)', svg)
    width, height = (factor * float(points) for points in size.groups())
    return svg.replace(size[0], b'width="%gpt" height="%gpt"' % (width, height), 1)


def _scaled_pdf(pdf: bytes, factor: float) -> bytes:
    """Give the page a smaller size, and a first instruction that scales all its others."""
    header, objects, trailer = _pdf_parts(pdf)
    (page_index,) = (index for index, one in enumerate(objects) if _PAGE_SIZE.search(one))
    page = objects[page_index]
    size = _found(_PAGE_SIZE.pattern, page)
    width, height = (factor * float(points) for points in size.groups())
    page = page.replace(size[0], b"/MediaBox [ 0 0 %g %g ]" % (width, height))

    number = len(objects) + 1
    scaling = b"%f 0 0 %f 0 0 cm" % (factor, factor)
    stream = b"%d 0 obj\n<< /Length %d >>\nstream\n%s\nendstream\nendobj\n"
    objects.append(stream % (number, len(scaling), scaling))
    contents = _found(rb"/Contents\s+(\d+\s+0\s+R)", page)
    both = b"/Contents [ %d 0 R %s ]" % (number, contents[1])
    objects[page_index] = page.replace(contents[0], both)
    return _pdf_file(header, objects, trailer)


def _pdf_parts(pdf: bytes) -> tuple[bytes, list[bytes], bytes]:
    """Its header, its objects in the order of their numbers, and its trailer's dictionary."""
    table_start = int(_found(rb"startxref\s+(\d+)\s+%%EOF\s*$", pdf)[1])
    table, trailer = _found(
        rb"(?s)^xref\n0 (.*)trailer\s+(.*)startxref", pdf[table_start:]
    ).groups()
    starts = [int(start) for start in re.findall(rb"(\d{10}) \d{5} n", table)]
    if len(starts) + 1 != int(table.split()[0]):
        raise ValueError("The objects are not numbered without gaps.")
    in_file_order = sorted(starts)
    ends = dict(zip(in_file_order, [*in_file_order[1:], table_start], strict=True))
    return pdf[: in_file_order[0]], [pdf[start : ends[start]] for start in starts], trailer


def _pdf_file(header: bytes, objects: list[bytes], trailer: bytes) -> bytes:
    """Join a PDF's parts into a file, with a new table of where each object starts."""
    *starts, table_start = accumulate(map(len, objects), initial=len(header))
    n_entries = len(objects) + 1  # the table begins with an entry for no object
    table = [b"xref\n0 %d\n0000000000 65535 f \n" % n_entries]
    table += [b"%010d 00000 n \n" % start for start in starts]
    trailer = re.sub(rb"/Size\s+\d+", b"/Size %d" % n_entries, trailer)
    ending = b"trailer\n%sstartxref\n%d\n%%%%EOF\n" % (trailer, table_start)
    return b"".join([header, *objects, *table, ending])


def _found(pattern: bytes, content: bytes) -> re.Match[bytes]:
    """The first match of `pattern`, which every file that matplotlib writes has."""
    match = re.search(pattern, content)
    if match is None:
        raise ValueError("The file was not written by matplotlib.")
    return match
