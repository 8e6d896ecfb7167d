"""streamfim beside its peers. `make bench` runs it all, and `make bench ARGS=refresh` one part."""
