"""`bowlab cache`: show or delete cached work. Only files that bowlab named are ever touched."""

from argparse import Namespace

from bowlab.core.cache import VERSIONS, entry_files
from bowlab.core.environment import cache_folder, cache_limit
from bowlab.reading.catalogue import HOW_TO_GET, downloads_folder


def main(options: Namespace) -> int:
    """Print the size of each kind of cached work, and delete it if the action is "clear"."""
    print(f"The cache is in {cache_folder()}, and keeps up to {cache_limit() / 1e9:g} GB of work.")
    for kind in VERSIONS:
        files = entry_files(kind)
        megabytes = sum(path.stat().st_size for path in files) / 1e6
        line = f"  {kind:12}{len(files):7,} files {megabytes:9,.1f} MB"
        if options.action == "clear":
            for path in files:
                path.unlink(missing_ok=True)
            line += " deleted"
        print(line)
    downloaded = [name for name in HOW_TO_GET if (downloads_folder() / name).is_dir()]
    if downloaded:
        print(f"The datasets in {downloads_folder()} are never cleared: {', '.join(downloaded)}")
    return 0
