import runpy
import subprocess
import sys

import numpy as np
import pytest

from hoiedge.core.pixels import to_bgr
from tests.sources.servers import program
from tests.starter.test_handling import FRAME, RAISED, TABLE, scene
from tests.support import ROOT


def example(name, *arguments):
    command = [sys.executable, ROOT / "examples" / name, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=120)


@pytest.fixture
def gstreamer():
    pytest.importorskip("gi", reason="needs PyGObject; run scripts/test-tools.sh")
    return runpy.run_path(str(ROOT / "examples" / "gstreamer_appsink.py"))


def test_gstreamer_feeds_the_pipeline(gstreamer):
    source = "videotestsrc is-live=true num-buffers=12 ! video/x-raw,width=322,height=180"
    run = example("gstreamer_appsink.py", source)
    assert run.returncode == 0 and "frames of (322, 180)" in run.stdout, run.stderr


def test_gstreamers_padded_planes_become_the_same_picture(gstreamer):
    gst = gstreamer["Gst"]
    gst.init(None)

    def sample(pixel_format, width):
        caps = f"video/x-raw,format={pixel_format},width={width},height=181,colorimetry="
        caps += "bt601" if pixel_format == "NV12" else "sRGB"
        player = gst.parse_launch(f"videotestsrc pattern=smpte75 ! {caps} ! appsink name=sink")
        player.set_state(gst.State.PLAYING)
        taken = player.get_by_name("sink").try_pull_sample(30 * gst.SECOND)
        player.set_state(gst.State.NULL)
        return taken

    ours = to_bgr(gstreamer["nv12"](sample("NV12", 322)), "nv12")
    theirs = np.frombuffer(sample("BGRx", 322).get_buffer().extract_dup(0, 181 * 322 * 4), np.uint8)
    assert np.abs(ours - theirs.reshape(181, 322, 4)[:180, :, :3].astype(int)).mean() < 3


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        ([((225, 270), (225, 270)), *[(RAISED, RAISED)] * 3], "release"),
        ([((400, 400), TABLE)] * 8, "carry on"),
    ],
)
def test_the_robot_acts_on_a_forecast_and_lets_go_only_of_what_is_held(capsys, ending, expected):
    module = runpy.run_path(str(ROOT / "examples" / "hand_over.py"))
    robot, said = module["HandOver"](module["Arm"]()), []
    reach = [((x, 315), TABLE) for x in (310, 310, 310, 310, 280, 250, 225)] + [(TABLE, TABLE)]
    stream = module["new_pipeline"]().stream()
    for k, step in enumerate(reach + ending):
        robot.update(stream.push(FRAME, k / 2, scene(*step)))
        said += [(line, k < len(reach)) for line in capsys.readouterr().out.splitlines()]
    assert said == [("hold still", True), (expected, False)]


def test_systemd_accepts_the_unit():
    command = [program("systemd-analyze"), "verify", ROOT / "examples" / "hoiedge.service"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0 and "hoiedge" not in done.stderr, done.stderr
