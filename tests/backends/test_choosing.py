"""Which device is taken, and what `hoiedge doctor` says."""

import platform
import re
import subprocess
import sys
from importlib import metadata

import onnxruntime
import pytest
from msgspec.structs import replace

from hoiedge.backends import cuda, doctor, installing
from hoiedge.backends.select import open_backend
from hoiedge.backends.tensorrt import gpu
from hoiedge.errors import DeviceError, UsageError
from hoiedge.settings import Settings
from tests.backends import fake_cuda, fake_tensorrt
from tests.support import ROOT, hoiedge

MANUAL = (ROOT / "docs/gpu.md").read_text()


@pytest.fixture(autouse=True)
def bare_machine(monkeypatch, tmp_path):
    """No GPU packages and no Jetson, whatever the tests run on."""
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setattr(cuda, "PROVIDER", "AbsentExecutionProvider")
    monkeypatch.setattr(installing, "TEGRA_RELEASE", tmp_path / "nv_tegra_release")
    monkeypatch.setattr(gpu, "_open", gpu.Gpu)
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", None)
    monkeypatch.setattr(installing, "DRIVER", str(tmp_path / "libcuda.so.1"))


@pytest.fixture
def driver(bare_machine):
    def install(version):
        source = f"int cuDriverGetVersion(int *version) {{ *version = {version}; return 0; }}"
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", installing.DRIVER]
        subprocess.run(command, input=source, text=True, check=True)

    return install


@pytest.fixture
def packages(monkeypatch):
    """The versions of what pip has installed, by name."""
    versions = {}

    def version(name):
        if name not in versions:
            raise metadata.PackageNotFoundError(name)
        return versions[name]

    monkeypatch.setattr(metadata, "version", version)
    return versions


@pytest.fixture
def no_gpu(simulated_gpu, monkeypatch):
    def init():
        raise fake_cuda.Error("cuInit failed: no CUDA-capable device is detected")

    monkeypatch.setattr(fake_cuda, "init", init)


def report():
    return {finding.subject: str(finding) for finding in doctor.examine()}


def test_without_gpu_packages_auto_is_quietly_the_cpu_and_a_named_gpu_fails(driver, caplog):
    driver(13000)
    assert open_backend("auto").device == "cpu" and not caplog.text
    for device in "cuda", "tensorrt":
        with pytest.raises(DeviceError, match=rf"pip install '\.\[{device}\]'"):
            open_backend(device)
    with pytest.raises(UsageError, match="choose from auto, cpu"):
        open_backend("gpu")


def test_auto_takes_the_best_that_the_model_is_made_for(
    starter, simulated_gpu, simulated_cuda, caplog
):
    manifest = starter.manifest
    assert open_backend("auto", None, manifest).device == "tensorrt"
    assert report()["auto"].endswith("tensorrt") and "Test GPU" in report()["tensorrt"]
    graph = manifest.graphs["detector"]
    variants = tuple(replace(v, devices=("cpu", "cuda")) for v in graph.variants)
    manifest = replace(manifest, graphs={"detector": replace(graph, variants=variants)})
    assert open_backend("auto", None, manifest).device == "cuda"
    assert "not using tensorrt: the model's detector" in caplog.text


def test_auto_says_why_it_passes_over_what_is_installed(no_gpu, caplog):
    assert open_backend("auto").device == "cpu"
    assert "no CUDA-capable device" in caplog.text
    with pytest.raises(DeviceError, match="nvidia-smi"):
        open_backend("tensorrt")
    assert "broken: CUDA does not start" in report()["tensorrt"]


def test_cuda_that_miscalculates_is_refused(simulated_cuda, monkeypatch):
    open_backend("cuda")
    monkeypatch.setattr(cuda, "_TRIAL", cuda._TRIAL.replace("{2.0}", "{2.5}"))
    with pytest.raises(DeviceError, match="miscalculates"):
        open_backend("cuda")


def test_an_old_tensorrt_and_a_missing_pycuda_are_named(simulated_gpu, monkeypatch):
    monkeypatch.setattr(fake_tensorrt, "__version__", "8.6.2")
    with pytest.raises(DeviceError, match=r"8\.6\.2 is older than 10\.3"):
        open_backend("tensorrt")
    monkeypatch.setitem(sys.modules, "pycuda.driver", None)
    assert "broken: pycuda.driver does not load" in report()["tensorrt"]


def test_cuda_that_is_listed_but_falls_to_the_cpu_is_an_error(monkeypatch, capsys):
    listed = [cuda.PROVIDER, "CPUExecutionProvider"]
    session = onnxruntime.InferenceSession
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: listed)
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Failed to load"), raising=False)
    monkeypatch.setattr(
        onnxruntime,
        "InferenceSession",
        lambda model, options, **_: session(model, options, providers=listed[1:]),
    )
    with pytest.raises(DeviceError, match="could not start CUDA"):
        open_backend("cuda")
    assert not capsys.readouterr().out


def test_a_gpu_raises_the_detectors_rate(starter):
    cpu, *gpus = (
        Settings.resolve(starter.manifest, device).detector_rate
        for device in ("cpu", "cuda", "tensorrt")
    )
    assert min(gpus) > cpu


def test_doctor_finds_clashing_packages(driver, packages):
    driver(13000)
    packages.update({"onnxruntime": "1.23.0", "onnxruntime-gpu": "1.23.0"})
    assert "pip uninstall -y onnxruntime onnxruntime-gpu &&" in report()["packages"]


CUDA_13 = {"onnxruntime-gpu": "1.32.0", "nvidia-cudnn-cu13": "9.29", "pycuda": "2026.1"}
CUDA_12 = {"onnxruntime-gpu": "1.26.0", "nvidia-cudnn-cu12": "9.29", "pycuda": "2026.1"}


@pytest.mark.parametrize(
    ("version", "present", "extras"),
    [
        (0, {}, []),
        (11080, {}, []),
        (12040, {}, ["cuda12", "tensorrt-cu12"]),
        (13020, {}, ["cuda", "tensorrt"]),
        (12080, CUDA_13 | {"tensorrt-cu13-libs": "11.4.0"}, ["cuda12", "tensorrt-cu12"]),
        (12080, CUDA_13 | {"tensorrt-rtx-cu13-libs": "1.7.1"}, ["cuda12", "tensorrt-rtx-cu12"]),
        (12080, CUDA_12 | {"tensorrt-cu12-libs": "10.0.1"}, ["tensorrt-cu12"]),
        (12080, CUDA_12 | {"tensorrt-cu12-libs": "11.4.0"}, []),
        (13000, CUDA_12 | {"tensorrt-rtx-cu12-libs": "1.7.1"}, []),
        (13000, CUDA_13 | {"tensorrt-cu13-libs": "11.4.0"}, []),
    ],
)
def test_doctor_names_the_extra_that_fits_and_none_that_has_failed(
    driver, packages, version, present, extras
):
    driver(version)
    packages.update(present)
    found = report()
    assert found["driver"].endswith(
        f"CUDA {version // 1000}.{version % 100 // 10}" if version else "none"
    )
    advice = found["cuda"] + found["tensorrt"]
    assert re.findall(r"pip install '\.\[(.*?)\]'", advice) == extras
    assert all(f"\n{extra} = [" in (ROOT / "pyproject.toml").read_text() for extra in extras)
    too_new = version < 13000 and any("cu13-libs" in name for name in present)
    assert bool(re.search(r"uninstall -y tensorrt.*-cu13-libs", advice)) == too_new


def test_tensorrt_rtx_serves_where_tensorrt_is_absent(simulated_gpu, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", fake_tensorrt)
    monkeypatch.setattr(fake_tensorrt, "__name__", "tensorrt_rtx")
    monkeypatch.setattr(fake_tensorrt, "__version__", "1.7.1")
    assert "works: TensorRT-RTX 1.7.1 on Test GPU" in report()["tensorrt"]


@pytest.mark.parametrize(
    ("online", "version", "warned"),
    [("0-3", "1.23.2", True), ("0-5", "1.23.2", False), ("0-3", "1.20.1", False)],
)
def test_an_import_that_may_abort_is_warned_of_first(
    packages, monkeypatch, tmp_path, caplog, online, version, warned
):
    monkeypatch.setattr(platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(installing, "CPUS", tmp_path)
    (tmp_path / "present").write_text("0-5\n")
    (tmp_path / "online").write_text(f"{online}\n")
    packages["onnxruntime"] = version
    assert ("nvpmodel" in report()["cpu"]) == warned
    monkeypatch.delitem(sys.modules, "onnxruntime")
    (tmp_path / "onnxruntime.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(SystemExit):
        open_backend("cpu")
    assert ("nvpmodel" in caplog.text) == warned


def test_doctor_names_a_compiled_module_that_does_not_load(monkeypatch):
    monkeypatch.setitem(sys.modules, "hoiedge.kernels", None)
    assert "pip install --upgrade pip" in report()["packages"]


@pytest.mark.parametrize(
    ("release", "jetpack", "fix"),
    [
        ("R36 (release), REVISION: 4.3", 6, "'numpy<2'"),
        ("R36 (release), REVISION: 3.0", 6, "flash"),
        ("R35 (release), REVISION: 4.1", 5, "flash"),
    ],
)
def test_doctor_knows_a_jetson(packages, release, jetpack, fix):
    packages["opencv-python-headless"] = "4.13.0"
    installing.TEGRA_RELEASE.write_text(f"# {release}, GCID: 38968081, BOARD: generic\n")
    found = report()
    assert f"JetPack {jetpack} " in found["jetson"] and fix in found["cuda"]
    assert "hides JetPack's OpenCV" in found["opencv"]
    # The very commands of the manual.
    recipe = re.search(r"sudo apt install nvidia-jetpack.*?'\.\[jetson\]'", MANUAL, re.S)[0]
    assert (recipe.replace("\n", " && ") in found["tensorrt"]) == (fix != "flash")


def test_doctor_as_a_command():
    done = hoiedge("doctor")
    assert "works: ONNX Runtime" in done.stdout and "Traceback" not in done.stderr
    assert done.returncode == ("broken" in done.stdout)
