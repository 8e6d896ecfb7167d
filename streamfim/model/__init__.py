"""Types, settings and stored formats. No Numba."""
