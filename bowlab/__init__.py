"""Visual codebooks: dense SIFT, bags of words, and ensembles of them.

`__init__.pyi` lists the public names. They load on first use, so that `bowlab --help` is instant.
"""

import lazy_loader

__version__ = "0.4.0"
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
