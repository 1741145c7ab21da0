"""The errors that the Python API and the clients raise, under the name by which programs import them."""

from zmem.model.errors import (
    Busy,
    Changed,
    Forbidden,
    InvalidInput,
    NotFound,
    Refused,
    StoreCorrupt,
    StoreError,
    StoreTooNew,
    Unreachable,
    ZmemError,
)

__all__ = [
    "Busy",
    "Changed",
    "Forbidden",
    "InvalidInput",
    "NotFound",
    "Refused",
    "StoreCorrupt",
    "StoreError",
    "StoreTooNew",
    "Unreachable",
    "ZmemError",
]
