"""Compare secure-storage designs for trusted execution environments.

The names in `__all__` are the public interface; the submodules are not.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from sealbench.errors import Error, IntegrityError, RollbackError

if TYPE_CHECKING:
    from sealbench.device import BLOCK_SIZE, Device, create_device, open_device, seal_key
    from sealbench.model.pricing import price
    from sealbench.results import load_results

__all__ = [
    "BLOCK_SIZE",
    "Device",
    "Error",
    "IntegrityError",
    "RollbackError",
    "create_device",
    "load_results",
    "open_device",
    "price",
    "seal_key",
]

# Each is imported on first use, since every start of the command line comes through here.
_HOMES = {
    "BLOCK_SIZE": "device",
    "Device": "device",
    "create_device": "device",
    "load_results": "results",
    "open_device": "device",
    "price": "model.pricing",
    "seal_key": "device",
}

if not TYPE_CHECKING:  # A type checker would take any misspelt name for one of these.

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__})
