"""All that needs PyTorch: model definitions, training and export to ONNX."""

import os

# The model hub's client reads this when it is imported.
os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
