"""A page that shows what the pipeline sees, for machines without a screen."""
