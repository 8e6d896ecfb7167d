"""Decoding nested records into events by field paths, whatever their format.

`decoders` is the way in. A format's parser gives a batch as `Nodes`: Python objects, or Arrow arrays. `reader` then
follows the field paths through all of them at once, and never looks at one record alone.
"""

from streamfim.events.documents.decoders import document_decoder

__all__ = ["document_decoder"]
