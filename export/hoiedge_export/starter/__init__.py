"""How the default model is trained and packed."""
