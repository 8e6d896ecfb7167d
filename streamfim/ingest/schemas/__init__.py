"""Choosing the decoder for each record of a topic: by its framing and a schema registry, or by the flags."""
