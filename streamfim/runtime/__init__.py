"""What the components of a running worker share: its context, clock, health and metrics."""
