import os
import shutil
import subprocess
import sys

import pytest

from tests.support import ROOT

TESTS = """
import pytest

@pytest.fixture
def program():
    pytest.skip("needs a program")

def test_in_a_fixture(program): ...

def test_in_the_body():
    pytest.skip("needs data")

@pytest.mark.skipif(True, reason="needs another Python")
def test_by_a_mark(): ...

@pytest.mark.gpu
def test_on_a_gpu(program): ...
"""


@pytest.mark.parametrize(
    ("forbid", "status", "summary"),
    [("", 0, "5 skipped"), ("1", 1, "1 failed, 1 skipped, 3 errors")],
)
def test_skips_are_listed_and_can_be_forbidden(tmp_path, forbid, status, summary):
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (folder := tmp_path / "tests").mkdir()
    for name in ("conftest.py", "support.py"):
        shutil.copy(ROOT / "tests" / name, folder)
    (folder / "test_some.py").write_text(TESTS)
    (folder / "test_module.py").write_text("import pytest; pytest.importorskip('not_installed')")
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "--continue-on-collection-errors"],
        cwd=tmp_path,
        env=os.environ | {"HOIEDGE_FORBID_SKIPS": forbid, "PYTEST_ADDOPTS": ""},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == status and summary in done.stdout, done.stdout
    for reason in ("a program", "data", "another Python"):
        assert f"needs {reason}" in done.stdout
