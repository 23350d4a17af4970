"""Indexes a whole map ahead of its photos."""

from localization.aerial.atlas import atlas_of, is_worth_it
from localization.aerial.search import AerialSearch
from localization.engines import Engine
from localization.errors import BadOption
from localization.ground.search import ground_field
from localization.query import Query
from localization.viewpoint import LIKELY_AIR, airiness


def is_aloft(engine: Engine, query: Query) -> bool:
    """By its tags, or else by its looks."""
    if query.aloft or query.kind:
        return query.aloft
    return airiness(engine.fields.encoder.encode, query.picture.rgb) > LIKELY_AIR


def index_for(engine: Engine, query: Query) -> None:
    """At the scale that this query's first search reads."""
    if "imagery" not in engine.layers:
        raise BadOption("A road map needs no index.", "Give imagery.")
    if is_aloft(engine, query):
        field = AerialSearch(engine.aerial, query).first_field
        field.prepare([field.bounds])
        if is_worth_it(field, field.bounds):
            atlas_of(field)
        return
    field = ground_field(engine.fields)
    field.prepare([field.bounds])
    if engine.learned:
        engine.learned.index_like(field)
