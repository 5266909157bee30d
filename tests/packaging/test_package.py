"""The wheel that the sdist builds, installed outside the checkout.

benchmarks/install.py does the slow rest: other Pythons, the oldest dependencies, a git URL.
"""

import ast
import os
import re
import select
import shutil
import socket
import subprocess
import sys
import sysconfig
from email import message_from_bytes
from importlib.metadata import packages_distributions
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import hoiedge
from tests.support import ROOT, read_lines, texture, write_video


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    call(
        sys.executable,
        "-m",
        "build",
        "--no-isolation",
        "--skip-dependency-check",
        "-o",
        folder,
        ROOT,
    )
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    """It borrows this environment's libraries, but not the .pth files that lead to the checkout."""
    folder = tmp_path_factory.mktemp("venv")
    call(sys.executable, "-m", "venv", "--without-pip", folder)
    pip = (sys.executable, "-m", "pip", "--python", folder / "bin/python")
    call(*pip, "install", "--no-deps", "--no-index", "--no-compile", wheel)
    packages = next(folder.glob("lib/*/site-packages"))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return folder


def test_the_wheel_has_every_file_of_both_packages_and_one_kernel_for_all_pythons(wheel):
    assert wheel.name.startswith(f"hoiedge-{hoiedge.__version__}-cp310-abi3-")
    expected = {"hoiedge/kernels.abi3.so"}
    for package in (ROOT / "hoiedge", ROOT / "export/hoiedge_export"):
        files = [p for p in package.rglob("*") if p.is_file() and p.suffix not in (".pyc", ".so")]
        expected |= {str(path.relative_to(package.parent)) for path in files}
    with ZipFile(wheel) as archive:
        assert {n for n in archive.namelist() if ".dist-info/" not in n} == expected
    assert {"hoiedge/py.typed", "hoiedge/kernels.pyi", "hoiedge/starter/manifest.json"} < expected


def test_the_runtime_imports_only_what_it_declares(wheel):
    with ZipFile(wheel) as archive:
        metadata = archive.read(f"hoiedge-{hoiedge.__version__}.dist-info/METADATA")
    required = map(Requirement, message_from_bytes(metadata).get_all("Requires-Dist"))
    declared = {
        canonicalize_name(r.name)
        for r in required
        if not r.marker or r.marker.evaluate({"extra": "cpu"})
    }
    owners = packages_distributions()
    allowed = {name for name in owners if declared & set(map(canonicalize_name, owners[name]))}
    allowed |= {*sys.stdlib_module_names, "hoiedge", "typing_extensions"}  # the last only for mypy
    # Each of these is optional, and imported only by the feature that needs it.
    allowed |= {"hoiedge_export", "paho", "pycuda", "supervision", "tensorrt", "torch"}
    for path in (ROOT / "hoiedge").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 10))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if hasattr(node, "module") else [a.name for a in node.names]
                assert {name.partition(".")[0] for name in names} <= allowed, path


def test_it_runs_from_the_wheel_and_asks_nothing_of_the_network(venv, pipeline, tmp_path):
    clip = write_video(tmp_path / "clip.mp4", [texture(np.random.default_rng(0), 96, 128)] * 6)
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        address = f"http://127.0.0.1:{proxy.getsockname()[1]}"
        offline = {"https_proxy": address, "no_proxy": "", "HF_HOME": str(tmp_path / "hub")}
        command = (venv / "bin/hoiedge", "run", clip, "--device", "cpu", "--output", "out.jsonl")
        call(*command, cwd=tmp_path, env=os.environ | offline, timeout=300)
        assert not select.select([proxy], [], [], 0)[0]
    assert read_lines(tmp_path / "out.jsonl") == [r.to_dict() for r in pipeline.run(clip)]


def test_the_cmake_package_names_the_installed_files_and_their_python(venv, tmp_path):
    cache = os.environ | {"HOIEDGE_CACHE": str(tmp_path)}
    folder = Path(call(venv / "bin/hoiedge", "--cmake-dir", cwd=tmp_path, env=cache).strip())
    text = (folder / "hoiedgeConfig.cmake").read_text()
    sources = [Path(name) for name in re.findall(r"\[==\[([^]]*\.cpp)\]", text)]
    assert sources and all(path.exists() and venv in path.parents for path in sources)
    assert f'HOIEDGE_PYTHON="{venv}/bin/python' in text


def test_help_loads_no_heavy_library(venv, tmp_path):
    code = (
        "import sys; from hoiedge.cli.main import app; app(['--help'], standalone_mode=False); "
        "print(*sys.modules)"
    )
    loaded = set(call(venv / "bin/python", "-c", code, cwd=tmp_path).splitlines()[-1].split())
    assert "hoiedge.cli.commands.run" in loaded
    assert not loaded & {"av", "cv2", "numpy", "onnx", "onnxruntime", "torch"}


def test_the_kernel_builds_and_passes_its_checks_on_aarch64(tmp_path):
    if not all(map(shutil.which, ("aarch64-linux-gnu-gcc", "qemu-aarch64"))):
        pytest.skip("needs a compiler and an emulator for aarch64; run scripts/test-tools.sh")
    kernels, program = ROOT / "kernels", tmp_path / "exercise"
    sources = [kernels / "assignment.c", kernels / "boxes.c", ROOT / "tests/kernels/exercise.c"]
    compiler = ["aarch64-linux-gnu-gcc", "-O3", "-fno-trapping-math"]
    call(*compiler, "-static", "-I", kernels, *sources, "-o", program)
    call("qemu-aarch64", program)
    # The binding takes this machine's headers, which serve as long as both are 64-bit.
    headers = Path(sysconfig.get_path("include"))
    if "aarch64-linux-gnu/" not in (headers / "pyconfig.h").read_text():  # unlike Debian's
        options = ["-shared", "-fPIC", "-DPy_LIMITED_API=0x030A0000", f"-I{np.get_include()}"]
        call(*compiler, *options, f"-I{headers}", *kernels.glob("*.c"), "-o", tmp_path / "k.so")
