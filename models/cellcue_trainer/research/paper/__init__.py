"""The procedure of the paper on fast feature groups: ranking, pruning and their evaluation."""
