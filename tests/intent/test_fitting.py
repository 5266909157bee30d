from dataclasses import replace

import numpy as np
import pytest
from scipy.special import softmax

from benchmarks.intent_data import cad120, utkinect
from hoiedge.errors import BundleError, InputError
from hoiedge.intent.decoding import Recogniser
from hoiedge.intent.fitting.episodes import episodes_of
from hoiedge.intent.fitting.fit import fit
from hoiedge.intent.fitting.gaussians import fit_dynamics, fit_gaussians
from hoiedge.intent.fitting.graphs import fit_graphs, performance_of
from hoiedge.intent.fitting.network import fit_classifier, fit_regressor
from hoiedge.intent.fitting.scoring import FRAME_BY_FRAME, REGRESSOR, WHOLE, IntentScores
from hoiedge.intent.model import IntentModel
from hoiedge.intent.skeleton import unit
from hoiedge.intent.terms import TERMS
from tests.intent.tools import colours
from tests.support import data


def changed(recordings, change):
    return episodes_of(
        replace(r, frames=tuple(replace(f, **change(n, f)) for f in r.frames))
        for n, r in enumerate(recordings)
    )


def score(model, episodes):
    scores = IntentScores(ablate=False)
    scores.add(Recogniser(model, colours), episodes)
    return scores.table()


def test_the_classifier_recovers_true_probabilities():
    random = np.random.default_rng(0)
    features = random.normal(size=(8000, 3))
    truth = softmax(features @ random.normal(size=(3, 4)), 1)
    labels = (truth.cumsum(1) < random.random((8000, 1))).sum(1)
    network = fit_classifier(features, labels, np.ones(8000), 4, penalty=1)
    assert abs(np.exp(-network.energies(features)) - truth).mean() < 0.01


def test_the_regressor_learns_what_no_line_can():
    features = np.random.default_rng(0).uniform(-1, 1, (1000, 2))
    targets = features[:, :1] * features[:, 1:]
    network = fit_regressor(features[:800], targets[:800], np.ones(800), 0.01, (16, 16))
    assert abs(network(features[800:]) - targets[800:]).mean() < 0.02


def test_common_gaussians_are_their_own_and_rare_ones_borrow():
    points = np.random.default_rng(0).normal(0, 1, (8001, 3))
    points[:4000] = points[:4000] * (0.5, 1, 2) + 1
    members = np.repeat([0, 1, 2], [4000, 4000, 1])
    family = fit_gaussians(points, members, np.ones(8001), 4, noise=0)
    assert family.means[0] == pytest.approx(points[:4000].mean(0), abs=0.01)
    assert family.covariances[0] == pytest.approx(np.cov(points[:4000].T), abs=0.02)
    assert np.linalg.eigvalsh(family.covariances[2]).min() > 0.5
    assert family.covariances[3] == pytest.approx(np.cov(points.T), abs=0.01)


def test_dynamics_recover_their_matrix():
    random = np.random.default_rng(0)
    before, matrix = unit(random.normal(size=(9000, 3))), random.normal(0, 0.5, (3, 3))
    after = before @ matrix.T + random.normal(0, 0.1, before.shape)
    dynamics = fit_dynamics(before, after, np.ones(9000, int), np.ones(9000), 2, noise=0)
    assert dynamics.matrices[1] == pytest.approx(matrix, abs=0.015)
    assert dynamics.matrices[0] == pytest.approx(np.eye(3))
    assert dynamics.noise.covariances == pytest.approx(
        np.tile(np.eye(3) / 100, (4, 1, 1)), abs=1e-3
    )


def test_graphs_bridge_unlabelled_stretches():
    labels = np.array([2, 2, -1, -1, 0, 0, 0, -1, 3, 3])
    performance = performance_of(0, np.arange(10.0), labels)
    assert performance.durations == pytest.approx([2.5, 4.5, 2])
    known, unknown = fit_graphs([performance] * 20, tasks=2, intentions=4)
    assert known.intentions.tolist() == [0, 2, 3]
    assert known.following.argmax(1)[:2].tolist() == [2, 0]
    assert known.final.tolist() == [False, False, True]
    assert known.durations == pytest.approx([4.5, 2.5, 2], abs=0.01)
    assert unknown.intentions.tolist() == [0, 1, 2, 3]
    assert unknown.following.sum(1) == pytest.approx(1)


def test_a_new_subject_in_simulated_scenes(model, scenes):
    assert model.terms == TERMS
    table = score(model, episodes_of(scenes[12:]))
    assert table[WHOLE]["intention"] > table[FRAME_BY_FRAME]["intention"] + 0.1
    for measure in ("point", "direction", "pixel"):
        assert table[WHOLE][measure] < table[REGRESSOR][measure]


def test_partial_labels_still_teach_every_term(scenes):
    def sparse(number, frame):
        return {
            "intention": frame.intention if frame.time % 1 < 0.5 and number else None,
            "attention": frame.attention if number % 3 else None,
            "task": None if number == 5 else frame.task,
        }

    model = fit(changed(scenes[:12], sparse), colours)
    assert model.terms == TERMS
    table = score(model, episodes_of(scenes[12:]))
    assert table[WHOLE]["intention"] > table[FRAME_BY_FRAME]["intention"] + 0.1


def test_terms_without_inputs_are_left_out(scenes):
    bare = {"attention": None, "objects": None, "task": None}
    model = fit(changed(scenes[:2], lambda *_: bare), colours)
    assert (model.tasks, model.terms) == (("any",), ("pose", "transitions", "motion"))


def test_no_labels_and_too_many_are_refused(scenes):
    with pytest.raises(InputError, match="nothing to learn"):
        fit(changed(scenes[:1], lambda *_: {"intention": None}))
    with pytest.raises(InputError, match="at most 150"):
        fit(changed(scenes[:4], lambda n, frame: {"intention": f"{n}_{frame.time}"}))


def test_a_saved_model_gives_the_same_answers(model, scenes, tmp_path):
    path, frames = tmp_path / "model.json", scenes[12].frames
    model.save(path)
    ours, theirs = (
        list(Recogniser(m, colours).run(frames)) for m in (model, IntentModel.load(path))
    )
    assert [i.to_dict() for _, i in ours] == [i.to_dict() for _, i in theirs]
    text = path.read_text()
    for damaged, message in (
        (text[:-100], "not an intent model"),
        (text.replace('"period":0.', '"period":1.'), "wrong hash"),
        ('{"intent_format": 2}', "format 2"),
    ):
        path.write_text(damaged)
        with pytest.raises(BundleError, match=message):
            IntentModel.load(path)


def test_cad120_with_one_subject_left_out():
    episodes = episodes_of(cad120(data("cad120"), stride=10))
    model = fit([episode for episode in episodes if episode.subject != "Subject1"])
    table = score(model, [episode for episode in episodes if episode.subject == "Subject1"])
    assert table[WHOLE]["task"] > 0.8
    assert table[WHOLE]["intention"] > table[FRAME_BY_FRAME]["intention"] + 0.1


def test_utkinect_with_one_subject_left_out():
    episodes = episodes_of(replace(r, frames=r.frames[::4]) for r in utkinect(data("utkinect")))
    table = score(fit(episodes[2:]), episodes[:2])
    assert table[WHOLE]["intention"] > max(table[FRAME_BY_FRAME]["intention"], 0.85)
