"""What experiments are made of: the run's record, claims, intervals, figures and the report.

`__init__.pyi` lists the public names. They load on first use, so that a command starts at once.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
