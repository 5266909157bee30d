"""A library's warning of its next release must fail the tests, not that release's users."""

import subprocess
import sys

import pytest

WARNING = "import warnings; warnings.warn_explicit('old', DeprecationWarning, 'f', 1, '{}')"


@pytest.mark.parametrize(("module", "fails"), [("hoiedge.sources.camera", True), ("other", False)])
def test_a_deprecation_in_the_runtime_is_an_error(module, fails):
    code = WARNING.format(module)
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == fails
    if fails:
        with pytest.raises(DeprecationWarning):
            exec(code)
