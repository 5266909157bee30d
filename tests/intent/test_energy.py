"""Each term against the paper's formula, written out with SciPy."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import log_softmax
from scipy.stats import multivariate_normal

from hoiedge.core.labels import Vocabulary
from hoiedge.intent import skeleton
from hoiedge.intent.energy import Energy
from hoiedge.intent.features import FeatureReader
from tests.intent.tools import colours


def forward(network, features):
    values = np.nan_to_num((features[network.columns] - network.mean) / network.scale).clip(-5, 5)
    for depth, layer in enumerate(network.layers):
        values = np.append(np.tanh(values) if depth else values, np.float64(1)) @ layer
    return values


def density(gaussians, row, point):
    return -multivariate_normal.logpdf(point, gaussians.means[row], gaussians.covariances[row])


@pytest.fixture(scope="module", params=[12, 33])
def weighed(request, model, scenes):
    reader = FeatureReader()
    for frame in scenes[12].frames[: request.param]:
        features = reader.read(frame)
    # Two objects of one class, so that there is a choice to make.
    frame = replace(frame, objects=(*frame.objects, replace(frame.objects[-1], id=9, label="mug")))
    return frame, features, Energy(model, colours).weigh(frame, features)


def test_classifier_terms(model, weighed):
    _, features, evidence = weighed
    classes = Vocabulary(model.classes)
    for found, network, vector in (
        (evidence.energies["pose"][:, 0], model.pose, features.pose),
        (evidence.energies["motion"][:, 0], model.motion, features.motion.vector(classes)),
        (evidence.history, model.history, features.history.vector(classes)),
    ):
        assert found == pytest.approx(-log_softmax(forward(network, vector)), abs=1e-4)


def test_patch_term(model, weighed):
    frame, _, evidence = weighed
    for found, pixel in zip(evidence.energies["patch"].T, evidence.sights.pixels, strict=True):
        if np.isnan(pixel).any():
            assert found == pytest.approx(math.log(len(model.intentions) + 1))
        else:
            logits = forward(model.patch, colours(frame, pixel[None])[0])
            assert found == pytest.approx(-log_softmax(logits)[:-1], abs=1e-4)


def test_direction_term(model, weighed):
    _, features, evidence = weighed
    assert [len(layer) - 1 for layer in model.regressor.layers][1:] == [32, 32]
    guess = features.axes @ forward(model.regressor, features.pointers)
    errors = evidence.sights.directions - guess / np.linalg.norm(guess)
    for intention, found in enumerate(evidence.energies["direction"]):
        assert found == pytest.approx(density(model.deviations, intention, errors), abs=1e-4)


@pytest.mark.parametrize("terms", [("objects",), ("relation",), ("objects", "relation")])
def test_object_terms_take_the_best_detection_of_each_related_class(model, weighed, terms):
    frame, _, evidence = weighed
    links, sights = model.links, evidence.sights
    unrelated = multivariate_normal(cov=links.offsets.covariances[-1]).entropy()
    total = evidence.total(terms, len(model.intentions))
    for intention, point in np.ndindex(total.shape):
        costs, ids = [], []
        for link in np.flatnonzero(links.intentions == intention):
            options = {}
            for entity, place in zip(frame.objects, sights.places, strict=True):
                if entity.label == model.classes[links.classes[link]]:
                    offset = place - sights.points[point]
                    known = np.isfinite(offset).all()
                    relation = density(links.offsets, link, offset) if known else unrelated
                    options[entity.id] = {"objects": -math.log(entity.score), "relation": relation}
            options[None] = {"objects": links.unseen[link], "relation": unrelated}
            sums = {key: sum(option[term] for term in terms) for key, option in options.items()}
            costs.append(min(sums.values()))
            ids.append(min(sums, key=sums.get))
        assert total[intention, point] == pytest.approx(np.mean(costs))
        if "objects" in terms:
            chosen = evidence.candidates.chosen(terms, intention, point)
            assert chosen == tuple(key for key in ids if key is not None)


def test_pose_and_pointers_of_a_person_who_is_turned_and_moved():
    joints = np.random.default_rng(0).normal(0, 0.3, (16, 3))
    joints[skeleton.SHOULDERS] = (0.2, -0.5, 0), (-0.2, -0.5, 0)
    turned = Rotation.from_euler("y", 2.2).apply(joints) + np.array([1, 0, 3])
    upright = turned @ skeleton.body_axes(turned)
    expected = [joints[a] - joints[b] for a in range(16) for b in range(a + 1, 16)]
    assert skeleton.differences(upright) == pytest.approx(np.ravel(expected))
    pointers = skeleton.pointers(upright)
    normal = np.cross(joints[0] - joints[15], (1, 0, 0))
    reach = joints[9] - joints[0]
    assert pointers.shape == (11, 3)
    assert abs(pointers[0] @ normal) == pytest.approx(np.linalg.norm(normal))
    assert pointers[5] == pytest.approx(reach / np.linalg.norm(reach))
