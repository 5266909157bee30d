"""Files, cameras and addresses, and the runner that serves several at once."""
