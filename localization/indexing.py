"""Indexes a whole map ahead of its photos."""

from localization.aerial.search import AerialSearch
from localization.engines import Engine
from localization.errors import BadOption
from localization.ground.search import ground_field
from localization.query import Query
from localization.viewpoint import LIKELY_AIR, airiness


def index_for(engine: Engine, query: Query) -> None:
    """At the scale that this query's first search reads."""
    if "imagery" not in engine.layers:
        raise BadOption("A road map needs no index.", "Give imagery.")
    encode, rgb = engine.fields.encoder.encode, query.picture.rgb
    if query.aloft or (not query.kind and airiness(encode, rgb) > LIKELY_AIR):
        AerialSearch(engine.aerial, query).index()
        return
    field = ground_field(engine.fields)
    field.prepare([field.bounds])
    if engine.learned:
        engine.learned.index_like(field)
