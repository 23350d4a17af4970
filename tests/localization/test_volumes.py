import math

import numpy as np
import pytest

from localization.encoding import Tokens, unit
from localization.frames import turn
from localization.levels import Box
from localization.volumes import Lifted, correlate, peaks, vote

FEATURES = unit(np.random.default_rng(0).normal(size=(40, 50, 64))).astype(np.float32)


def view_at(x, y, heading_rad):
    points = Box(-5, -3, 6, 4).centres().reshape(-1, 2) - 0.5
    columns, rows = np.rint(points @ turn(heading_rad).T + (x, y)).astype(int).T
    return Lifted(points * 2.0, FEATURES[rows, columns])


@pytest.mark.parametrize("score", [correlate, vote])
def test_the_best_peak_is_where_the_view_was_cut(score):
    view = view_at(30, 18, math.tau * 5 / 36)
    volume = score(view, Tokens(FEATURES, np.ones((40, 50), bool)), 2.0, 36)
    margin = view.margin(2.0)
    assert peaks(volume, 3, 2, 2)[0] == (5, 18 - margin, 30 - margin)


@pytest.mark.parametrize("score", [correlate, vote])
def test_a_view_that_is_half_off_the_imagery_is_found_and_nodata_scores_nothing(score):
    view, valid = view_at(30, 18, 0), np.ones((40, 50), bool)
    valid[:, 30:] = False
    volume = score(view, Tokens(FEATURES, valid), 2.0, 36)
    margin = view.margin(2.0)
    assert peaks(volume, 1, 2, 2) == [(0, 18 - margin, 30 - margin)]
    assert not volume[:, :, 30:].any()
