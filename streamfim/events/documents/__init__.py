"""Decoding nested records, such as JSON, into events by field paths."""

from streamfim.events.documents.reader import document_decoder

__all__ = ["document_decoder"]
