import pytest

import hoiedge


@pytest.fixture(scope="session")
def pipeline():
    """The default pipeline, on the CPU."""
    return hoiedge.Pipeline(device="cpu")
