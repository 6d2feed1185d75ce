"""Networks from features and edges to logits."""
