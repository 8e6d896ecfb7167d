"""`streamfim demo`, and the generated shop that feeds it."""
