"""Downloading one archive over HTTP, and resuming when the connection breaks."""

import re
import time
import uuid
from contextlib import suppress
from enum import Enum, auto
from itertools import chain
from pathlib import Path

import requests
from tqdm import tqdm
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from bowlab.reading.catalogue import Archive

PAUSES = (1, 2, 5, 10, 30)  # seconds to wait before each further try, while there is no progress
LONGEST_PAUSE = 600  # seconds; a server that asks us to wait longer is given up
_CONTENT_RANGE = re.compile(r"(?i)bytes[ =](?P<first>\d+)-\d+/(?P<total>\d+|\*)")


class _Rest(Enum):
    """What a reply that ended without an error says about the rest of the file."""

    NONE = auto()
    MORE = auto()  # the server chose to send only a piece
    UNKNOWN = auto()  # it gave no length, so a broken connection looks like the end


class _NotTheArchive(requests.RequestException):
    """The server reported success, but sent something else, such as a page to log in."""


def transfer(archive: Archive, path: Path) -> None:
    """Download `archive` to the new file `path`, and verify its checksum.

    Raises
    ------
    requests.RequestException
        If the server has no such file, sends another, or makes no progress in several tries.
    """
    path.touch()
    furthest = n_failures = 0
    with tqdm(total=archive.size, unit="B", unit_scale=True) as bar:
        while True:
            try:
                rest = _request_the_rest(archive, path, bar)
                if rest is _Rest.MORE:
                    continue
                if archive.is_in(path):
                    return
                if rest is _Rest.NONE:
                    break
                raise requests.ConnectionError("the reply was cut short")
            except requests.RequestException as error:
                if path.stat().st_size > furthest:
                    furthest, n_failures = path.stat().st_size, 0
                pause = _pause_after(error, n_failures, has_begun=furthest > 0)
                if pause is None:
                    raise
                time.sleep(pause)
                n_failures += 1
    raise requests.RequestException("what arrived has another checksum than the archive")


def _pause_after(
    error: requests.RequestException, n_failures: int, has_begun: bool
) -> float | None:
    """Return the seconds to wait before trying again after `error`, or None to give up."""
    reply = error.response
    asked = 0.0
    if reply is not None:
        with suppress(InvalidHeader):
            asked = Retry().get_retry_after(reply.raw) or 0
    is_gone = reply is not None and reply.status_code in (404, 410)
    is_another_thing = isinstance(error, _NotTheArchive) and not has_begun
    # A server that has never answered gets only one more try.
    pauses = PAUSES if has_begun or asked else PAUSES[:1]
    if is_gone or is_another_thing or asked > LONGEST_PAUSE or n_failures >= len(pauses):
        return None
    return max(pauses[n_failures], asked)


def _request_the_rest(archive: Archive, path: Path, bar: tqdm) -> _Rest:
    """Ask for the bytes that `path` still lacks, and write the reply where it says it belongs."""
    n_held = path.stat().st_size
    headers = {"Accept-Encoding": "identity"}
    if n_held:
        headers["Range"] = f"bytes={n_held}-"
    query = {"download": "1", "fresh": uuid.uuid4().hex} if archive.redirect_expires else {}
    with requests.get(archive.url, query, headers=headers, stream=True, timeout=30) as reply:
        if reply.status_code == requests.codes.range_not_satisfiable:
            return _Rest.NONE
        reply.raise_for_status()
        start, total = _extent(reply, n_held)
        if start > n_held:
            raise requests.ConnectionError("the server skipped a part of the file")
        blocks = reply.iter_content(2**16)
        first_block = next(blocks, b"")
        if _is_a_message(reply, first_block, start):
            raise _NotTheArchive("the server sent a web page or a message in place of the archive")
        bar.n = start
        # A reply that starts again from 0 overwrites, so nothing is lost if it breaks earlier.
        with open(path, "r+b") as file:
            file.seek(start)
            for block in chain([first_block], blocks):
                bar.update(file.write(block))
            end = file.tell()
            if total and end >= total:
                file.truncate()
                return _Rest.NONE
    return _Rest.MORE if total and end > n_held else _Rest.UNKNOWN


def _extent(reply: requests.Response, asked_start: int) -> tuple[int, int | None]:
    """Return where in the file `reply` starts, and the size of the whole file if it says that."""
    if reply.status_code != requests.codes.partial_content:  # it is sending everything again
        length = reply.headers.get("Content-Length", "")
        return 0, int(length) if length.isdecimal() else None
    extent = _CONTENT_RANGE.match(reply.headers.get("Content-Range", ""))
    if extent is None:
        return asked_start, None
    return int(extent["first"]), None if extent["total"] == "*" else int(extent["total"])


def _is_a_message(reply: requests.Response, first_block: bytes, start: int) -> bool:
    """Return whether `reply`, which claims to begin at byte `start` of a zip file, does not."""
    beginning = first_block.lstrip()[:2]
    if start == 0:
        return not b"PK".startswith(beginning)
    return beginning.startswith(b"<") and "html" in reply.headers.get("Content-Type", "")
