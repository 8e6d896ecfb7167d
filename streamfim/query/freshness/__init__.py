"""Whether a stream's rules are fresh, stale or stopped, and why: a pure function of its stored records and the time.

`records` reads them, each check is a small function from them to reasons, and `verdict` lists the checks.
"""
