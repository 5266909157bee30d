import os

import pytest

import hoiedge
from hoiedge.bundles.hub import configure_client
from tests.support import ROOT

configure_client()

# Each worker, with the commands that it starts, keeps to its own cores. Else their libraries start
# a thread for every core, and spend a third of their time waiting for each other.
if (worker := os.getenv("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
    cores, workers = sorted(os.sched_getaffinity(0)), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    os.sched_setaffinity(0, cores[int(worker[2:]) % len(cores) :: workers])

# A deprecation in the runtime fails a command that a test starts. This variable takes no patterns.
os.environ["PYTHONWARNINGS"] = ",".join(
    f"error::{kind}:{'.'.join(path.relative_to(ROOT).with_suffix('').parts)}"
    for path in (ROOT / "hoiedge").rglob("*.py")
    for kind in ("DeprecationWarning", "FutureWarning")
)


@pytest.fixture(scope="session")
def pipeline():
    """The default pipeline, on the CPU."""
    return hoiedge.Pipeline(device="cpu")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)], scope="session")
def torch_device(request):
    import torch

    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("PyTorch finds no GPU")
    torch.backends.cudnn.allow_tf32 = False  # which has only FP16's digits
    return request.param


def pytest_collection_modifyitems(items):
    """The folders with the longest files go first, so that the workers finish together."""
    slow = {"backends", "detectors", "intent", "paper", "phrases", "starter", "training"}
    items.sort(key=lambda item: item.path.parent.name not in slow)


def _forbid_skip(report):
    """With HOIEDGE_FORBID_SKIPS set, as `.ci/run` sets it, skips fail, but for two markers."""
    if report.skipped and not hasattr(report, "wasxfail") and os.getenv("HOIEDGE_FORBID_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"{report.longrepr[2]} (HOIEDGE_FORBID_SKIPS makes this a failure)"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    may_skip = any(map(item.get_closest_marker, ("gpu", "static_python")))
    return report if may_skip else _forbid_skip(report)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _forbid_skip((yield))
