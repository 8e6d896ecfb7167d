"""What is stored: chunks of events, snapshots of rules, and the small records of state."""
