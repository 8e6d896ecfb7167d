"""`python -m streamfim`."""

from streamfim.cli.main import main

main()
