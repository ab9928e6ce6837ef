import numpy as np

import glasskern as gk


def test_many_tight_clusters_get_more_components_than_the_usual_most():
    rng = np.random.RandomState(0)
    centres = rng.uniform(0, 1, (110, 2))
    X = centres[rng.randint(110, size=3000)] + 0.003 * rng.normal(size=(3000, 2))
    truth = -np.log(110) - np.log(2 * np.pi * np.e * 0.003**2)
    assert gk.PSDDensity().fit(X[:2000]).score(X[2000:]) > truth - 0.8
