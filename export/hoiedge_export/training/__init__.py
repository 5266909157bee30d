"""The one training loop and loss behind every model of this project."""
