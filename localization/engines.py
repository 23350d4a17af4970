"""All that a search draws on: the map's layers, the networks and the references."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from localization.field import Fields
from localization.frames import MapFrame
from localization.ground.heads import Head
from localization.ground.learned import LearnedField
from localization.levels import Levels
from localization.query import Query
from localization.references import References
from localization.scans.planes import Planes
from localization.shortlists import Layer, Shortlist


@dataclass(frozen=True)
class Vision:
    """The parts that need the image network."""

    fields: Fields
    aerial: Callable[[], Fields]
    """The same for photos from the air, whose encoder may be a quicker one."""
    head: Head
    references: References
    learned: LearnedField | None = None
    """Of a trained model."""


@dataclass
class Engine:
    layers: dict[Layer, Levels]
    """In one pixel frame, the imagery first."""
    vision: Callable[[], Vision]
    """Loads on its first call, which a scan on a road map never makes."""
    places: Callable[[Query], Shortlist | None] | None = None
    has_references: bool = False

    @property
    def levels(self) -> Levels:
        return next(iter(self.layers.values()))

    @cached_property
    def planes(self) -> Planes:
        return Planes(self.layers)

    @property
    def frame(self) -> MapFrame:
        return self.levels.map.frame

    @property
    def fields(self) -> Fields:
        return self.vision().fields

    @property
    def aerial(self) -> Fields:
        return self.vision().aerial()

    @property
    def head(self) -> Head:
        return self.vision().head

    @property
    def references(self) -> References:
        return self.vision().references

    @property
    def learned(self) -> LearnedField | None:
        return self.vision().learned
