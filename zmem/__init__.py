"""Local-first memory for coding agents. The names in `__all__` are the public API; all else is private."""

__version__ = "2.0.0"
__all__ = ["AsyncMemoryClient", "Memory", "MemoryClient", "Store", "ZmemError"]

TYPE_CHECKING = False  # importing `typing` for this would cost every hook 4 ms
if TYPE_CHECKING:
    from zmem.library import Store
    from zmem.model.errors import ZmemError
    from zmem.model.memory import Memory
    from zmem.store.client import AsyncMemoryClient, MemoryClient


def __getattr__(name: str) -> object:
    """Import a public name when it is first used, so that a hook does not pay for the others."""
    from importlib import import_module

    homes = {"Memory": "model.memory", "Store": "library", "ZmemError": "model.errors"}
    homes |= dict.fromkeys(("MemoryClient", "AsyncMemoryClient"), "store.client")
    if name not in homes:
        raise AttributeError(f"module 'zmem' has no attribute {name!r}")
    return getattr(import_module(f"zmem.{homes[name]}"), name)
