"""What every layer shares: errors, ragged arrays, events, limits, text and time."""
