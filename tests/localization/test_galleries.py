import numpy as np
import pytest

from localization.encoding import unit
from localization.frames import MapFrame
from localization.galleries import Gallery
from localization.priors import Prior

FRAME = MapFrame(1, 1, given_metres_per_pixel=1)


@pytest.mark.parametrize("count", [50, 6000])
def test_the_most_alike_is_first_and_a_tag_decides_between_twins(count):
    rng = np.random.default_rng(0)
    gists = unit(rng.standard_normal((count, 32), np.float32))
    # More twins than the inverted lists give back.
    twins = np.arange(count // 2, count // 2 + count // 50 + 2)
    gists[twins] = gists[twins[0]]
    places_m = np.column_stack([np.arange(count) * 200.0, np.zeros(count)])
    gallery = Gallery(gists, places_m)
    for row in range(20):
        seen = unit(gists[row] + 0.05 * rng.standard_normal(32, np.float32))
        assert gallery.best(seen, Prior(FRAME), 15, 4)[0] == row
        assert gallery.best(seen, Prior(FRAME, places_m[-1], 7), 15, 4)[0] == row
    for row in twins[[0, len(twins) // 2, -1]]:
        assert gallery.best(gists[row], Prior(FRAME, places_m[row], 7), 15, 4)[0] == row
