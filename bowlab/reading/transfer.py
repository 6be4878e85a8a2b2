"""Getting one archive over HTTP, through dropped connections."""

import hashlib
import time
import uuid
from pathlib import Path

import requests
from tqdm import tqdm

from bowlab.reading.catalogue import Archive

PAUSES = (1, 2, 5, 10, 30)  # seconds before each further try that follows no progress


def is_intact(path: Path, archive: Archive) -> bool:
    algorithm, expected = archive.checksum.split(":")
    with open(path, "rb") as file:
        hashed = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
    return hashed.hexdigest() == expected


def transfer(archive: Archive, path: Path) -> None:
    """Write the archive to `path`, going on from where a connection broke. Raises OSError."""
    path.touch()
    furthest, pauses = 0, list(PAUSES[:1])  # a server that never answered is not waited for long
    with tqdm(total=archive.size, unit="B", unit_scale=True) as bar:
        while True:
            try:
                _append_the_rest(archive, path, bar)
                break
            except requests.RequestException as error:
                if path.stat().st_size > furthest:
                    furthest, pauses = path.stat().st_size, list(PAUSES)
                if not pauses or getattr(error.response, "status_code", None) in (404, 410):
                    raise
                time.sleep(pauses.pop(0))
    if not is_intact(path, archive):
        raise OSError("what arrived has another checksum, like an error page or a cut-off file")


def _append_the_rest(archive: Archive, path: Path, bar: tqdm) -> None:
    start = path.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    query = {"download": "1", "fresh": uuid.uuid4().hex} if archive.redirect_expires else {}
    with requests.get(archive.url, query, headers=headers, stream=True, timeout=30) as reply:
        reply.raise_for_status()
        resumed = reply.status_code == requests.codes.partial_content  # else it sends all again
        bar.n = start if resumed else 0
        with open(path, "ab" if resumed else "wb") as file:
            for block in reply.iter_content(2**16):
                bar.update(file.write(block))
