"""Language models, behind one interface. None is used until the user picks one."""

from zmem.llm.asking import Answer, CapReached, LLMError, Request, TooLong, Unusable
from zmem.llm.models import Models

__all__ = ["Answer", "CapReached", "LLMError", "Models", "Request", "TooLong", "Unusable"]
