"""Models on disk: a manifest and its ONNX graphs."""
