"""What changed in the picture, so that only that is worked on."""
