"""Write every generated page into `docs/`."""

from tools.reference_docs.pages import DOCS, PAGES

for file_name, make_page in PAGES.items():
    (DOCS / file_name).write_text(make_page(), "utf-8")
