"""A certificate for servers on loopback."""

import subprocess
from pathlib import Path
from typing import NamedTuple

from tests.support.servers import HOST, require


class Certificate(NamedTuple):
    public: Path  # it signs itself, so this is its authority too
    key: Path
    both: Path


def new_certificate(folder):
    require("openssl")
    made = Certificate(*(folder / f"{name}.pem" for name in Certificate._fields))
    request = f"req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=test -addext subjectAltName=IP:{HOST}".split()
    subprocess.run(["openssl", *request, "-keyout", made.key, "-out", made.public], check=True, capture_output=True)
    made.both.write_text(made.key.read_text() + made.public.read_text())
    return made
