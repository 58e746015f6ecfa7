"""Small data gets the same passes however it is given."""

import numpy as np

from aitken import LinearClassifier


def test_arrays_generators_and_files_share_one_rule(tmp_path):
    X = np.random.default_rng(0).standard_normal((2000, 5))
    y = (X[:, 0] > 0).astype(int)
    np.savetxt(tmp_path / "rows.csv", np.column_stack([X, y]), "%g", ",")

    def passes(*data, **options):
        return LinearClassifier(optimizer="psa", **options).fit(*data).report_["passes"]

    batches = ((X[at : at + 500], y[at : at + 500]) for at in range(0, 2000, 500))
    assert passes(X, y) == passes(tmp_path / "rows.csv") == passes(batches) == 3
    assert passes(X, y, passes=1) == passes(X, y, shuffle=False) == 1
    assert LinearClassifier().partial_fit(X, y).report_["passes"] == 1
