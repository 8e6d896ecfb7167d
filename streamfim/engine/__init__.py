"""From events to results: windows, thresholds and the choice of algorithm."""
