import numpy as np
import pytest

from hoiedge.intent.frames import Frame, Pinhole
from hoiedge.intent.scene import DepthScene
from hoiedge.intent.skeleton import unit
from hoiedge.results import Entity

CAMERA = Pinhole(500, 500, 319.5, 239.5)
EYE = np.array([0.5, 0, 2.0])


def scene(depth, **fields):
    return DepthScene(Frame(0, size=(640, 480), camera=CAMERA, depth=lambda: depth, **fields))


@pytest.mark.parametrize("shape", [(480, 640), (240, 320)])
def test_rays_meet_a_slanted_wall_where_geometry_says(shape):
    normal = np.array([0.3, 0.1, 1])
    pixels = (np.indices(shape[::-1]).T + 0.5) * 640 / shape[1] - 0.5
    wall = 3.5 / (CAMERA.lift(pixels, np.ones(shape)) @ normal)
    directions = unit(np.random.default_rng(0).uniform((-1, -0.5, 1), (0.3, 0.5, 1), (50, 3)))
    expected = EYE + directions * ((3.5 - EYE @ normal) / (directions @ normal))[:, None]
    assert scene(wall).cast(EYE, directions) == pytest.approx(expected, abs=0.005)


def test_a_ray_passes_behind_a_near_thing_and_over_holes():
    depth = np.full((480, 640), 4.0)
    depth[:, 350:380] = 1
    depth[:, 300:330] = np.nan
    (point,) = scene(depth).cast(EYE, unit(np.array([[-1.5, 0, 2]])))
    assert point == pytest.approx((-1, 0, 4), abs=0.005)


def test_rays_that_meet_nothing_keep_their_directions():
    sights = scene(np.full((480, 640), 4.0)).propose(EYE, np.array([0, 0, -1.0]))
    assert np.isnan(sights.points).all()
    assert sights.directions[0] == pytest.approx((0, 0, -1))
    assert np.linalg.norm(sights.directions, axis=1) == pytest.approx(1)


def test_objects_are_placed_despite_holes_and_proposed_if_ahead():
    depth = np.full((480, 640), 4.0)
    depth[200:280, 280:360], depth[235:245, 315:325], depth[:50, :50] = 3, np.nan, np.nan
    objects = Entity(1, "cup", (279.5, 199.5, 359.5, 279.5)), Entity(2, "jar", (0, 0, 40, 40))
    sights = scene(depth, objects=objects).propose(EYE, np.array([0, 0, 1.0]))
    assert sights.places[0] == pytest.approx((0, 0, 3))
    assert np.isnan(sights.places[1]).all()
    assert len(sights.points) == 26
    assert sights.pixels[-1] == pytest.approx((319.5, 239.5))
