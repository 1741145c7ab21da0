"""Earlier names, kept until their callers have moved."""

from zmem.hosts.catalog import NAMES as READERS
from zmem.hosts.catalog import host_named as reader
from zmem.model.json_values import Record, decoded, field, record_of, text_of
from zmem.model.transcript import Item as Event
from zmem.model.transcript import Session

__all__ = ["READERS", "Event", "Record", "Session", "decoded", "field", "reader", "record_of", "text_of"]
