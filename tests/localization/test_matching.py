import numpy as np

from localization.aerial.matching import repetition
from localization.images import Patch
from tests.making import noise


def test_a_pattern_that_repeats_is_told_from_one_that_does_not():
    def share(rgb):
        return repetition(Patch.whole(rgb[50:170, 50:170]), Patch.whole(rgb))

    assert share(np.tile(noise(44, 44), (5, 5, 1))) > 0.9
    assert share(noise(220, 220)) == 0
