"""Events from nested records such as JSON, by field paths."""

from streamfim.events.documents.reader import document_decoder

__all__ = ["document_decoder"]
