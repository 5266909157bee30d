"""Where a person looks, why, and for which task: Wei et al.'s human-attention-object model."""
