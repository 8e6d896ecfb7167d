"""The faults. Each returns once it is known to have struck, and leaves the recovery to the workers."""
