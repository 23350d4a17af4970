"""An evaluation as one HTML file that needs nothing else."""

import base64
import io
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from localization.drawing import draw_result
from localization.evaluation.cases import Case
from localization.maps import OverheadMap

WORST_SHOWN = 12


def picture_of(overhead: OverheadMap, case: Case) -> str:
    """A JPEG in base 64."""
    truth, buffer = case.truth, io.BytesIO()
    pose = overhead.frame.pixel_pose(truth.xy_m, truth.heading_rad or 0)
    draw_result(overhead, case.result.top(3), pose, truth.heading_rad is not None).save(
        buffer, "JPEG", quality=80
    )
    return base64.b64encode(buffer.getvalue()).decode()


def render_report(summary: dict[str, Any], pictured: list[tuple[Case, str]]) -> str:
    pages = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    pages.filters["share"] = lambda value: f"{100 * value:.1f}%"
    pages.filters["figure"] = lambda value: "–" if value is None else f"{value:.1f}"
    return pages.get_template("report.html").render(summary=summary, pictured=pictured)
