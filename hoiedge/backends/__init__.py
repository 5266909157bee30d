"""Engines: ONNX graphs made runnable on one device."""
