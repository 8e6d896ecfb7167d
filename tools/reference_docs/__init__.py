"""The generator of the reference pages in `docs/`. Run it with `make docs`, or `python -m tools.reference_docs`.

The tables come from the code. The introductions of the pages are the Markdown files in this folder.
"""
