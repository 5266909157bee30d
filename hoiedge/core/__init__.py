"""What every other folder builds on: arrays, boxes, labels, clocks, checks and files."""
