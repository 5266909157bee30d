"""The C++ library: its sources, its CMake package, and the Python that it calls."""
