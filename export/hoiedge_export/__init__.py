"""All that needs PyTorch: model definitions, training and export to ONNX."""
