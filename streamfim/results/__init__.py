"""Rules, itemsets and the other rows that users read, with their tables and exports."""
