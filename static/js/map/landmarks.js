// What is drawn beside poses: the GPS tag, defects, a search area and a chosen spot.
import { LineString, Point } from "ol/geom.js";
import { Fill, RegularShape, Stroke, Style } from "ol/style.js";
import { caption, cone, haloed, polygon, styled, viewFromPixel, viewOf } from "./poses.js";

const DEFECT = "#d6219c";
const BEARING_M = 40;
const white = (width, lineDash) => new Stroke({ color: "#fff", width, lineDash });

function shape(color, points, radius, radius2) {
  return new RegularShape({
    points,
    radius,
    radius2,
    fill: new Fill({ color }),
    stroke: white(1.5),
  });
}

export function gpsMarks({ gps, off_map }, grid) {
  if (!gps || off_map) return [];
  const text = caption("GPS", { offsetY: 18 });
  const mark = styled(
    new Point(viewOf(gps)),
    new Style({ image: shape("#18202c", 4, 10, 3), text }),
  );
  const ring = gps.error_m && cone({ ...gps, theta: 0 }, 360, grid, 0, gps.error_m);
  return ring ? [mark, styled(polygon(ring), new Style({ stroke: white(1, [2, 4]) }))] : [mark];
}

/** A point where the sightline meets the ground, or else a line along its bearing. */
export function defectMark({ line, point, photo }, label, grid) {
  const text = caption(label, { offsetY: -16 });
  const end = point ? viewOf(point) : viewFromPixel(grid.reach(line, BEARING_M));
  const mark = point
    ? styled(new Point(end), new Style({ image: shape(DEFECT, 4, 8), text }))
    : styled(new LineString([viewOf(line), end]), [
        ...haloed(DEFECT, 2, 0, { lineDash: [2, 6] }),
        new Style({ geometry: new Point(end), text }),
      ]);
  mark.set("target", { photo });
  return mark;
}

export function areaMarks({ area_px }) {
  if (!area_px) return [];
  const [x0, y0, x1, y1] = area_px;
  const outline = [0, 1, 3, 2].map((corner) => [corner & 1 ? x1 : x0, corner & 2 ? y1 : y0]);
  const label = new Style({ geometry: new Point(viewFromPixel([x0, y0])) });
  label.setText(caption("Search area", { textAlign: "left", offsetY: -9 }));
  return [styled(polygon(outline), [new Style({ stroke: white(1.5, [10, 5]) }), label])];
}

export const spotMark = (spot) =>
  styled(new Point(viewOf(spot)), new Style({ image: shape(DEFECT, 4, 12, 3) }));
