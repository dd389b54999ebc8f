"""The paper's ranking and pruning of feature groups."""
