import runpy
import sys
from unittest.mock import patch

import pytest

from benchmarks.intent_scenes import simulate
from hoiedge.intent.fitting.episodes import episodes_of
from hoiedge.intent.fitting.fit import fit
from tests.intent.tools import colours
from tests.support import ROOT


@pytest.fixture(scope="session")
def scenes():
    """Simulated recordings of four subjects, four tasks each."""
    return simulate(subjects=4, seed=3)


@pytest.fixture(scope="session")
def model(scenes):
    """Every term, learnt from the first three subjects."""
    return fit(episodes_of(scenes[:12]), colours)


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    """The folder that the example writes."""
    folder = tmp_path_factory.mktemp("recordings")
    with patch.object(sys, "argv", ["example", str(folder)]):
        runpy.run_path(str(ROOT / "examples" / "intent_recording.py"), run_name="__main__")
    return folder
