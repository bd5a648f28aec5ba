"""From a model's answers to a cell's metrics, relevance and details."""
