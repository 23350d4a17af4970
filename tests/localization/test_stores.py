"""A map's index: each tile is made once, whoever stops or joins in."""

from types import SimpleNamespace

import numpy as np
import pytest

from localization.stores import Store, TileCache, claim, tile_path

LEVELS = SimpleNamespace(map=SimpleNamespace(fingerprint="map"))
TILES = [(column, 0) for column in range(6)]


def cache_in(folder, made, during=lambda tile: None, peers=None):
    def make(tile):
        during(tile)
        made.append(tile[0])
        return {"value": np.array(tile)}

    return TileCache(Store(folder=folder, peers=peers), LEVELS, "layer", make, "Indexing")


def test_a_stopped_run_goes_on_where_it_was(tmp_path):
    def stop(tile):
        if tile == TILES[3]:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache_in(tmp_path, [], stop).fill(TILES)
    cache_in(tmp_path, made := []).fill(TILES)
    assert made == [3, 4, 5]


def test_a_tile_that_a_killed_process_began_is_made_last(tmp_path):
    cache = cache_in(tmp_path, made := [])
    assert claim(tile_path(cache.folder, TILES[0]))
    cache.fill(TILES)
    assert made == [1, 2, 3, 4, 5, 0]
    assert [tuple(cache.load(tile)["value"]) for tile in TILES] == TILES
    assert {path.suffix for path in cache.folder.iterdir()} == {".npz"}


def test_a_second_process_takes_the_tiles_that_the_first_has_not_begun(tmp_path):
    first, second = [], []

    def join_in(tile):
        if tile == TILES[1]:
            cache_in(tmp_path, second).fill(TILES)

    cache_in(tmp_path, first, join_in).fill(TILES)
    assert (first, second) == ([0, 1], [2, 3, 4, 5, 1])
