"""One `streamfim run` process: its components, their threads, and its heartbeat."""
