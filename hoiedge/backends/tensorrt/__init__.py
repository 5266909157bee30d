"""TensorRT 10.3 to 11 or TensorRT-RTX, driven through PyCUDA."""
