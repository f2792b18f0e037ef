"""Compare samplers on shared targets, verify convergence rates and track regressions.

This file runs before every sub-package, so the public names, which `__init__.pyi` lists, load on first use.
"""

import lazy_loader

_public_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> object:
    if name == "__version__":
        from importlib.metadata import version  # which is slow to import

        return version(__name__)
    return _public_name(name)
