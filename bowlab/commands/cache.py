"""`bowlab cache`: only files with the names that bowlab gives are counted or deleted."""

from argparse import Namespace

from bowlab.core.cache import VERSIONS, cache_folder, cache_limit, entry_files
from bowlab.reading.catalogue import HOW_TO_GET, downloads_folder


def main(options: Namespace) -> int:
    print(f"Cache: {cache_folder()}, which keeps up to {cache_limit() / 1e9:g} GB of work")
    for kind in VERSIONS:
        files = entry_files(kind)
        size = sum(path.stat().st_size for path in files) / 1e6
        if options.action == "clear":
            for path in files:
                path.unlink(missing_ok=True)
        deleted = " deleted" if options.action == "clear" else ""
        print(f"  {kind:12}{len(files):7,} files {size:9,.1f} MB{deleted}")
    if kept := [name for name in HOW_TO_GET if (downloads_folder() / name).is_dir()]:
        print(f"Downloaded to {downloads_folder()}, and never cleared: {', '.join(kept)}")
    return 0
