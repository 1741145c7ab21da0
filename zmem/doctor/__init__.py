"""Finding what is wrong with an installation, and changing nothing."""

from zmem.doctor.report import examine

__all__ = ["examine"]
