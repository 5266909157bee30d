"""What every GPU back end must do."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hoiedge.backends.select import open_backend
from hoiedge.errors import BundleError, UsageError
from tests.backends import fake_cuda, graphs
from tests.backends.graphs import WEIGHTS, close, frame


@pytest.fixture
def chain(device, tmp_path):
    return load_chain(device, tmp_path)


def load_chain(device, folder):
    backend = open_backend(device)
    return backend.load(*graphs.features(folder, ("map",))), backend.load(*graphs.pooling(folder))


def check_pooling(pooling, made, image, picks):
    rows = np.arange(picks) * 7 % len(image)
    gains = np.arange(2 * picks, dtype=np.float32).reshape(2, -1)
    found = pooling.run({**made, "rows": rows, "gains": gains, "unasked": None})
    columns = (image @ WEIGHTS).mean(1)
    assert {type(values) for values in found.values()} == {np.ndarray}
    close(found["picked"], columns[rows])
    close(found["doubled"], 2 * gains)
    close(found["peak"], columns.max(0))


def test_results_belong_to_the_caller_at_any_size_and_stride(device, tmp_path):
    engine = open_backend(device).load(*graphs.features(tmp_path))
    images = [frame(0, 64), frame(1, 2), frame(2, 12)[::2, ::-1], frame(3, 6)]
    results = [engine.run({"frame": image})["map"] for image in images]
    for image, result in zip(images, results, strict=True):
        close(result, image @ WEIGHTS)


def test_a_resident_tensor_outlives_later_runs(chain):
    features, pooling = chain
    made = [features.run({"frame": frame(seed)}) for seed in range(3)]
    assert not isinstance(made[0]["map"], np.ndarray)
    for seed, tensors in enumerate(made):
        check_pooling(pooling, tensors, frame(seed), 3)


@pytest.mark.parametrize("picks", [4, 5, 9, 50])
def test_a_crowd_beyond_the_profile_gives_the_same_results(chain, picks):
    features, pooling = chain
    check_pooling(pooling, features.run({"frame": frame(0)}), frame(0), picks)


def test_threads_share_engines(chain):
    features, pooling = chain

    def work(seed):
        image = frame(seed, 2 + seed % 9)
        check_pooling(pooling, features.run({"frame": image}), image, 2 + seed % 7)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(200)))


def test_what_no_split_can_fit_is_refused_and_the_engine_lives_on(tensorrt, tmp_path):
    features, pooling = load_chain(tensorrt, tmp_path)
    with pytest.raises(UsageError, match="height from 2 to 64, not 65"):
        features.run({"frame": frame(0, 65)})
    with pytest.raises(BundleError, match=r"takes frame as \['height', 4, 3\], not \[6, 3, 3\]"):
        features.run({"frame": frame(0)[:, :3]})
    made = features.run({"frame": frame(0)})
    with pytest.raises(UsageError, match="picks from 2 to 4, not 0"):
        check_pooling(pooling, made, frame(0), 0)
    with pytest.raises(BundleError, match="takes gains"):
        pooling.run({**made, "rows": np.zeros(3, int), "gains": np.zeros((2, 4), np.float32)})
    check_pooling(pooling, made, frame(0), 3)


def test_a_steady_scene_allocates_nothing_and_the_map_never_crosses(simulated_gpu, tmp_path):
    features, pooling = load_chain("tensorrt", tmp_path)

    def step():
        check_pooling(pooling, features.run({"frame": frame(0, 60)}), frame(0, 60), 3)

    step()
    before = dict(simulated_gpu)
    for _ in range(10):
        step()
    moved = {name: (simulated_gpu[name] - before[name]) / 10 for name in simulated_gpu}
    assert moved["allocations"] == 0
    assert moved["bytes up"] == 60 * 4 * 3 + 3 * 8 + 6 * 4
    assert moved["bytes down"] == (3 * 8 + 6 + 8) * 4


def test_any_thread_may_drop_the_engines(simulated_gpu, tmp_path):
    gc.collect()
    before = set(fake_cuda._memory), set(fake_cuda._streams)
    held = list(load_chain("tensorrt", tmp_path))
    assert set(fake_cuda._memory) > before[0]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(held.clear).result()
    assert (set(fake_cuda._memory), set(fake_cuda._streams)) == before
    assert not simulated_gpu["dropped without a context"]
