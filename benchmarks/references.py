"""The look-up among 100,000 reference photos, whose features are generated."""

import math
import statistics
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from benchmarks.timing import floor_of, in_turns
from localization import galleries
from localization.encoding import unit
from localization.frames import MapFrame
from localization.priors import Prior

_WALKS, _STEPS, _WIDTH, _QUERIES = 2000, 50, 384, 200


def main() -> None:
    rng, frame = np.random.default_rng(0), MapFrame(1, 1, given_metres_per_pixel=1)
    # As in real features, all share a mean, a few axes dominate, and a walk drifts.
    spreads = np.arange(1, _WIDTH + 1) ** -0.5
    steps = rng.normal(0, spreads / 4, (_WALKS, _STEPS, _WIDTH)).cumsum(1)
    raw = (steps + rng.normal(0, spreads, (_WALKS, 1, _WIDTH)) + 0.2).reshape(-1, _WIDTH)
    walks_m = rng.uniform(0, 3000, (_WALKS, 1, 2)) + rng.normal(2, 3, (_WALKS, _STEPS, 2)).cumsum(1)
    gists, places_m = unit(raw).astype(np.float32), walks_m.reshape(-1, 2)
    start = time.perf_counter()
    gallery = galleries.Gallery(gists, places_m)
    print(f"{len(gists):,} references are filed in {time.perf_counter() - start:.1f} s")
    with patch.object(galleries, "_MOST_COMPARED", math.inf):
        exhaustive = galleries.Gallery(gists, places_m)
    with tempfile.TemporaryDirectory() as scratch:
        Image.effect_noise((1000, 750), 30).save(photo := Path(scratch, "photo.jpg"))
        floor_s = statistics.median(in_turns({"floor": floor_of()}, [photo] * 15)["floor"])
    for tagged in (False, True):
        times, same = [], 0
        for row in rng.integers(len(gists), size=_QUERIES):
            gist = unit(raw[row] + rng.normal(0, spreads / 2)).astype(np.float32)
            prior = Prior(frame, rng.normal(places_m[row], 7), 7) if tagged else Prior(frame)
            with threadpool_limits(1):
                start = time.perf_counter()
                best = gallery.best(gist, prior, 15, 4)
                times.append(time.perf_counter() - start)
                same += best[0] == exhaustive.best(gist, prior, 15, 4)[0]
        print(
            f"{'With' if tagged else 'Without'} a tag: {statistics.median(times) / floor_s:.3f} × "
            f"floor; the same first as comparing with all in {same} of {_QUERIES}"
        )


if __name__ == "__main__":
    main()
