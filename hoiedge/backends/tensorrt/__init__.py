"""TensorRT 10.3 to 11, driven through PyCUDA."""
