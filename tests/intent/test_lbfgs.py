import numpy as np
import pytest
from scipy.optimize import minimize, rosen, rosen_der
from scipy.special import expit

from hoiedge.intent.fitting.lbfgs import minimise


@pytest.mark.parametrize("seed", range(5))
def test_it_finds_what_scipy_finds(seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(200, 30)) * random.uniform(0.1, 3, 30)

    def logistic(x):
        return np.logaddexp(0, rows @ x).sum() + x @ x, expit(rows @ x) @ rows + 2 * x

    expected = minimize(logistic, np.ones(30), jac=True, tol=1e-9).x
    assert minimise(logistic, np.ones(30)) == pytest.approx(expected, abs=1e-5)
    valley = minimise(lambda x: (rosen(x), rosen_der(x)), random.uniform(-2, 2, 2))
    assert valley == pytest.approx(1, abs=1e-5)
