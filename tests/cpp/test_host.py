"""The C++ library, built with CMake as an application would, against the Python API."""

import json
import os
import subprocess
import sys
import sysconfig
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest

from hoiedge import Entity, Gaze, HoiEdgeError, Interaction, Pipeline, Result
from hoiedge.cpp import cmake
from hoiedge.results import Intent, Load
from hoiedge.sources.recorded import read_frames
from hoiedge.zones import Zone
from tests.cpp.mirror import plain
from tests.support import ROOT, data, hoiedge, texture, write_video


def call(*command, status=0, **variables):
    done = subprocess.run(
        command,
        capture_output=True,
        text=True,
        env=os.environ | variables,
        timeout=300,
        check=False,
    )
    assert done.returncode == status, done.stdout[-2000:] + done.stderr
    return done


def build_with(package, source, folder):
    call("cmake", "-S", ROOT / source, "-B", folder, f"-Dhoiedge_DIR={package}")
    call("cmake", "--build", folder)
    return folder


def printed(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    package = hoiedge("--cmake-dir").stdout.strip()
    return build_with(package, "tests/cpp", tmp_path_factory.mktemp("a build"))


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    images = [texture(np.random.default_rng(0), 96, 128)] * 5
    return write_video(tmp_path_factory.mktemp("clips") / "made_up.mp4", images)


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    frames = islice(read_frames(data("clips/party_bottle_phones.mp4")), 0, 21, 3)
    return write_video(tmp_path_factory.mktemp("clips") / "real.mp4", [f.image for f in frames])


@pytest.mark.parametrize("clip", ["made_up", "real"])
def test_four_threads_and_four_layouts_each_get_exactly_pythons_results(build, clip, request):
    path, stream = request.getfixturevalue(clip), Pipeline(device="cpu", threads=1).stream()
    expected = [stream.push(frame.image, frame.time) for frame in read_frames(path)]
    assert printed(call(build / "host", "four_threads", path)) == [plain(expected)] * 4
    assert expected[-1].interactions or clip == "made_up"


def test_settings_zones_and_the_hosts_own_boxes(build, made_up):
    choices = {"classes": ["bicycle"], "predicates": ["ride", "next_to"], "horizons": [0]}
    pipeline = Pipeline(device="cpu", threads=1, threshold=0.01, keyframe_rate=5, **choices)
    lane = Zone("lane", [(0, 0), (400, 0), (400, 300), (0, 300)])
    stream, black = pipeline.stream("dock", zones=[lane]), np.zeros((360, 640, 3), np.uint8)
    given = [Entity(1, "person", (220, 50, 300, 240)), Entity(2, "bicycle", (170, 150, 360, 280))]
    expected = [stream.push(black, time, given) for time in (0, 0.1, 0.2)]
    stream.reset()
    expected += [stream.push(black, 0, []), *islice(pipeline.run(made_up), 2)]
    adding = Pipeline(threshold=0.01, keyframe_rate=5, add_tracks=True, share=pipeline, **choices)
    expected.append(adding.stream().push(black, 0, given))
    choices |= {"activities": ["standing still"], "objects": ["broom"], "add_tracks": True}
    wording = Pipeline(threshold=0, keyframe_rate=5, share=pipeline, **choices).stream()
    someone = [Entity(1, "person", (10, 10, 70, 90))]
    expected.append(wording.push(next(read_frames(made_up)).image, 0, someone))
    assert expected[-1].entities[0].activities
    assert printed(call(build / "host", "own_boxes", made_up)) == plain(expected)
    assert {i.predicate for i in expected[0].interactions} == {"ride", "next_to"}


def test_errors_are_exceptions_of_their_kind_and_the_stream_goes_on(build):
    messages = call(build / "host", "errors").stdout.splitlines()
    expected = [
        *("no such model", "abacus", "café.mp4 does not exist", "Python already runs"),
        *("time went back", "needs pixels", "needs pixels", "stride is 640", "even", "limit"),
        *("cup#1 has the box", "skeleton has 9 rows", "moved from", "ID 7"),
    ]
    for words, message in zip(expected, messages, strict=True):
        assert words in message


def test_signals_locale_and_exit_stay_the_hosts_whatever_pythons_variables_say(build, made_up):
    done = call(build / "host", "good_guest", made_up, PYTHONHOME="/nowhere", LC_ALL="C.UTF-8")
    assert done.stderr == ""


def test_threads_streams_results_and_errors_leave_nothing_behind(build):
    blocks = printed(call(build / "host", "churn"))
    # One object lost for each of the 32 threads in between would show.
    assert min(blocks[-2:]) - max(blocks[2:4]) < 30


def everything(entity):
    intent = Intent("reach", "drink", 0.5, "lift", (1, 2, 3), (4, 5, 6), (7, 8), (9,), ("pose",))
    person = Entity(2, "person", (0, 0, 1, 1), actions={"b": 0.25, "a": 0.75}, zones=("x", "y"))
    person = replace(person, intent=intent, activities={"waving": 0.5})
    held = Interaction(person, "hold", entity, 0.75, 3)
    load = Load(0.1, 2**40, 30, 2, 4, overloaded=True)
    return Result("", 2**40, 0, (4, 2), (entity, person), (held,), False, True, True, 1.5e9, load)


def spy_on_push(address):
    """Run inside the host. The result's source tells what `push` was given."""
    from hoiedge.stream import Stream

    def push(_, frame, time, entities, pixel_format):
        seen = (frame.ctypes.data == address, pixel_format, frame.ravel().tolist())
        return replace(everything(*entities), source=str(seen), time=time)

    Stream.push = push


def test_every_field_crosses_and_no_pixel_is_copied_in_a_python_that_the_host_started(build):
    code = (
        f"import sys; assert sys.prefix == sys.base_prefix; sys.path.append({str(ROOT)!r})\n"
        "from tests.cpp.test_host import spy_on_push; spy_on_push(ADDRESS)"
    )
    done = call(build / "host", "own_python", code, PATH="/nowhere", PYTHONHOME=sys.base_prefix)
    gaze = Gaze((9, 10), (11, 12, 13), np.full((64, 64), 14), 15, (16, 17), 18)
    hands, skeleton = (None, (19, 20)), np.full((9, 4), 21)
    result = everything(Entity(-7, "café", (1, 2, 3, 4), 0.5, (5, 6, 7, 8), gaze, hands, skeleton))
    luma = [0, 1, 2, 3, 16, 17, 18, 19]
    seen = {
        1.5: (True, "rgb", [*range(12), *range(16, 28)]),
        2.5: (True, "nv12", [*luma, 32, 33, 34, 35]),
        3.5: (False, "nv12", [*luma, 64, 65, 66, 67]),
    }
    assert printed(done) == [plain(replace(result, source=str(s), time=t)) for t, s in seen.items()]
    assert done.stderr == "the application has finalised Python"


def test_the_example_prints_what_python_prints(build, real, pipeline):
    lines = call(build / "example/hoiedge_example", real, PATH="/nowhere").stdout.splitlines()
    expected = [f"{r.time:.2f} s: {i}" for r in pipeline.run(real) for i in r.interactions]
    assert expected and [line for line in lines if "looks at" not in line] == expected


def test_the_example_runs_as_a_plug_in(build, made_up):
    assert call(build / "loader", build / "libplugin.so", made_up).stderr == ""


def test_another_environment_is_used_or_refused_with_the_fix(build, made_up, tmp_path):
    call(sys.executable, "-m", "venv", "--without-pip", tmp_path / "empty")
    for folder, cause in (("empty", "hoiedge is not installed for"), ("absent", "needs Python 3")):
        python = str(tmp_path / folder / "bin/python")
        done = call(build / "example/hoiedge_example", made_up, status=1, HOIEDGE_PYTHON=python)
        assert cause in done.stderr and python in done.stderr and "HOIEDGE_PYTHON" in done.stderr


def without(monkeypatch, tmp_path, suffixes):
    find = cmake._find
    monkeypatch.setattr(
        cmake, "_find", lambda name, places: None if name.endswith(suffixes) else find(name, places)
    )
    monkeypatch.setattr(cmake, "cache_folder", lambda: tmp_path)


@pytest.mark.static_python
def test_a_python_without_a_shared_library_is_linked_in(monkeypatch, tmp_path, made_up):
    if not any(Path(sysconfig.get_config_var("LIBPL")).glob("libpython*.a")):
        pytest.skip("this Python has no static library")
    without(monkeypatch, tmp_path, ".so")
    program = build_with(cmake.cmake_folder(), "examples/cpp", tmp_path / "b") / "hoiedge_example"
    assert "libpython" not in call("ldd", program).stdout
    assert call(program, made_up).stderr == ""


def test_a_python_without_any_library_gets_the_install_line(monkeypatch, tmp_path):
    without(monkeypatch, tmp_path, (".so", ".a"))
    with pytest.raises(HoiEdgeError, match=r"apt install python3\.\d+-dev"):
        cmake.cmake_folder()
