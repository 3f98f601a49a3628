"""Mine rules that a person can read from multi-instance data.

The names in `__all__`, and those in `g3p.report.__all__`, are the public interface; all else is private.
`__init__.pyi` lists them. Each is imported on first use, so `import g3p` loads no numba or scikit-learn.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
