"""From baskets to results: thresholds, rules, pruning, scores, changes and partners."""
