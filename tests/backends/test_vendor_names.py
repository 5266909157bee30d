"""The mocks, and so the back end, use only names that the vendors' real packages have.

The packages come through pip on first use, into pytest's cache. TensorRT's bindings are a few
megabytes, and import against empty stand-ins for its libraries. PyCUDA is read as source.
"""

import enum
import inspect
import json
import os
import platform
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from hoiedge.backends.tensorrt.builder import make_monitor
from hoiedge.backends.tensorrt.gpu import make_logger
from hoiedge.core.files import atomic
from tests.backends import fake_cuda, fake_tensorrt

_LIBRARY_FUNCTIONS = """
    createInferBuilder_INTERNAL createInferRefitter_INTERNAL createInferRuntime_INTERNAL
    createNvOnnxParserRefitter_INTERNAL createNvOnnxParser_INTERNAL getBuilderPluginRegistry
    getNvOnnxParserVersion getPluginRegistry initLibNvInferPlugins
"""
# Prints each name's signatures, after trying our subclasses on the real base classes.
_INSPECT = """
import collections, functools, json, sys, threading
from unittest.mock import Mock
import tensorrt_bindings as trt

log, escape = Mock(), str
exec("from __future__ import annotations\\n" + sys.stdin.read())
logger = make_logger(trt, errors := collections.deque())
trt.ILogger.log(logger, trt.ILogger.Severity.ERROR, "heard")
trt.ILogger.log(logger, trt.ILogger.Severity.WARNING, "ignored")
assert list(errors) == ["heard"]
trt.init_libnvinfer_plugins(logger, "")
monitor = make_monitor(trt, Mock(), threading.Event())
trt.IProgressMonitor.phase_start(monitor, "phase", "parent", 2)
assert trt.IProgressMonitor.step_complete(monitor, "phase", 0)
assert tuple(trt.Dims((2, 3))) == (2, 3) and trt.int64 != trt.int32
found = {name: functools.reduce(getattr, name.split("."), trt) for name in sys.argv[1:]}
print(json.dumps({name: value.__doc__ for name, value in found.items()}))
"""


def public(owner, prefix=""):
    """What a mock defines, by dotted name."""
    if isinstance(owner, enum.EnumMeta):
        return {prefix + name: None for name in owner.__members__}
    found = {}
    for name, value in vars(owner).items():
        imported = inspect.ismodule(owner) and getattr(value, "__module__", "") != owner.__name__
        if not name.startswith("_") and not imported:
            found[prefix + name] = value
            if inspect.isclass(value):
                found |= public(value, f"{prefix}{name}.")
    return found


def fetch(request, name, *command):
    folder = Path(request.config.cache.mkdir("vendors")) / name
    if not folder.exists():
        with atomic(folder) as draft:
            subprocess.run([sys.executable, "-m", "pip", "-q", *command, draft], check=True)
    return folder


def older_python():
    """This one or the system's, and its release: any that TensorRT 10.3 has bindings for."""
    if (platform.system(), platform.machine()) == ("Linux", "x86_64"):
        places = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
        for release in "3.10", "3.11", "3.12":
            if python := shutil.which(f"python{release}", path=places):
                return python, release
    return pytest.skip("TensorRT 10.3's bindings are for x86 Linux, up to Python 3.12")


def test_the_oldest_tensorrt(request, tmp_path):
    version, (python, release) = "10.3.0", older_python()
    options = "--no-deps", "--only-binary=:all:", f"--python-version={release}"
    package = f"tensorrt-cu12-bindings=={version}"
    folder = fetch(
        request, f"tensorrt-{version}-{release}", "install", *options, package, "--target"
    )
    source = "".join(f"void *{name}(void) {{ return 0; }}" for name in _LIBRARY_FUNCTIONS.split())
    for library in "nvinfer", "nvonnxparser", "nvinfer_plugin":
        target = tmp_path / f"lib{library}.so.{version.partition('.')[0]}"
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", target]
        subprocess.run(command, input=source, text=True, check=True)
    ours = public(fake_tensorrt)
    ours |= {f"{n}.__init__": getattr(fake_tensorrt, n).__init__ for n in ("Builder", "Runtime")}
    ours["OnnxParser.__init__"] = fake_tensorrt.OnnxParser.__init__
    done = subprocess.run(
        [python, "-c", _INSPECT, *ours],
        input=inspect.getsource(make_logger) + inspect.getsource(make_monitor),
        env=os.environ | {"LD_LIBRARY_PATH": str(tmp_path), "PYTHONPATH": str(folder)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    real = json.loads(done.stdout)
    assert {"IExecutionContext.execute_async_v3", "BuilderFlag.TF32"} <= set(real)
    for name, value in ours.items():
        if inspect.isfunction(value) and name != "nptype":
            given = list(inspect.signature(value).parameters)
            overloads = [
                re.findall(r"(?:^|, )(\w+): [^,=]*(=)?", parameters)
                for parameters in re.findall(r"\w\((.*)\) -> ", real[name])
            ]
            assert any(
                [parameter for parameter, _ in overload[: len(given)]] == given
                and all(default for _, default in overload[len(given) :])
                for overload in overloads
            ), f"{name}{given} is not among {overloads}"


def test_pycuda(request):
    options = "--no-deps", "--no-build-isolation"
    folder = fetch(request, "pycuda-2026.1", "download", *options, "pycuda==2026.1", "--dest")
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        source = archive.extractfile("pycuda-2026.1/src/wrapper/wrap_cudadrv.cpp").read().decode()
    ours = public(fake_cuda)
    assert {"Device.retain_primary_context", "memcpy_htod_async"} <= set(ours)
    for name, value in ours.items():
        owner, _, member = name.rpartition(".")
        if owner:
            block = re.search(rf'py::class_<[^;]*?\(\s*"{owner}",[^;]*;', source)[0]
            assert re.search(rf'\("{member}",|DEF_SIMPLE_METHOD\({member}\)', block), name
        elif inspect.isclass(value):
            assert re.search(rf'py::class_<[^;]*?\(\s*"{name}",|DECLARE_EXC\({name},', source), name
        else:
            named = re.findall(r'"(\w+)"', re.search(rf'py::def\("{name}",([^;]*);', source)[1])
            given = list(inspect.signature(value).parameters)
            assert not named or named[: len(given)] == given, name
