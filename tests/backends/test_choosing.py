"""Which device is taken, and what `hoiedge doctor` says."""

import sys

import onnxruntime
import pytest
from msgspec.structs import replace

from hoiedge.backends import cuda, doctor, installing
from hoiedge.backends.select import open_backend
from hoiedge.backends.tensorrt import gpu
from hoiedge.errors import DeviceError, UsageError
from hoiedge.settings import Settings
from tests.backends import fake_cuda, fake_tensorrt
from tests.support import hoiedge


@pytest.fixture(autouse=True)
def bare_machine(monkeypatch, tmp_path):
    """No GPU packages and no Jetson, whatever the tests run on."""
    monkeypatch.setitem(sys.modules, "tensorrt", None)
    monkeypatch.setattr(cuda, "PROVIDER", "AbsentExecutionProvider")
    monkeypatch.setattr(installing, "TEGRA_RELEASE", tmp_path / "nv_tegra_release")
    monkeypatch.setattr(gpu, "_open", gpu.Gpu)


@pytest.fixture
def no_gpu(simulated_gpu, monkeypatch):
    def init():
        raise fake_cuda.Error("cuInit failed: no CUDA-capable device is detected")

    monkeypatch.setattr(fake_cuda, "init", init)


def report():
    return {finding.subject: str(finding) for finding in doctor.examine()}


def test_without_gpu_packages_auto_is_quietly_the_cpu_and_a_named_gpu_fails(caplog):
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
        Settings.resolve(starter.manifest, device, *[None] * 6).detector_rate
        for device in ("cpu", "cuda", "tensorrt")
    )
    assert min(gpus) > cpu


def test_doctor_finds_clashing_packages(monkeypatch):
    monkeypatch.setattr(doctor, "_version", lambda name: "1.23.0")
    assert "pip uninstall -y onnxruntime onnxruntime-gpu &&" in report()["packages"]


@pytest.mark.parametrize(
    ("release", "jetpack", "fix"),
    [
        ("R36 (release), REVISION: 4.3", 6, "'numpy<2'"),
        ("R35 (release), REVISION: 4.1", 5, "flash"),
    ],
)
def test_doctor_knows_a_jetson(release, jetpack, fix):
    installing.TEGRA_RELEASE.write_text(f"# {release}, GCID: 38968081, BOARD: generic\n")
    found = report()
    assert f"JetPack {jetpack} " in found["jetson"] and fix in found["cuda"]
    assert ("--system-site-packages" in found["tensorrt"]) == (jetpack == 6)


def test_doctor_as_a_command():
    done = hoiedge("doctor")
    assert "works: ONNX Runtime" in done.stdout and "Traceback" not in done.stderr
    assert done.returncode == ("broken" in done.stdout)
