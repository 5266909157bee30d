"""All that needs PyTorch: model definitions, training and export to ONNX."""

from hoiedge.bundles.hub import configure_client

configure_client()
