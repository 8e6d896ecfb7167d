"""From events to the baskets of sliding windows."""
