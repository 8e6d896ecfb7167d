"""What the components of a running worker share: its context, health and metrics."""
