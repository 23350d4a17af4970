// How poses are drawn. Only a pose that the engine stands behind is solid and blue.
import Feature from "ol/Feature.js";
import { LineString, Point, Polygon } from "ol/geom.js";
import { Circle, Fill, Stroke, Style, Text } from "ol/style.js";

const CONE_M = 20;
const POINTER_PX = 24;
const DASHES = [7, 6];
const LOOKS = {
  located: { colour: "#1463e6", disc: "#1463e6", ink: "#fff" },
  uncertain: { colour: "#f59e0b", disc: "#fff7e0", ink: "#6b3d00", dash: DASHES },
  runnerUp: { colour: "#4b5563", disc: "#fff", ink: "#1f2937", dash: DASHES },
};

// OpenLayers' y runs up; the raster's runs down.
export const viewFromPixel = ([x, y]) => [x, -y];
export const pixelFromView = viewFromPixel;

/** A photo's best pose, for the view of the whole project. */
export function overviewMark(photo, grid) {
  const pose = photo.result.candidates[0].pose_3dof;
  const label = photo.status === "located" ? "" : "?";
  const mark = pin(pose, grid, LOOKS[photo.status], label, label ? 8 : 6, 0);
  mark.set("photoId", photo.id);
  return mark;
}

/** A numbered pin, and the ground that the camera sees. */
export function candidateMarks(photo, index, grid) {
  const candidate = photo.result.candidates[index];
  const look = photo.status === "located" && index > 0 ? LOOKS.runnerUp : LOOKS[photo.status];
  const outline = candidate.footprint ?? cone(candidate, grid);
  const area = new Feature(new Polygon([[...outline, outline[0]].map(viewFromPixel)]));
  area.setStyle([
    ...haloed(look.colour, 2.5, -100 - index, { lineDash: look.dash }),
    new Style({ fill: new Fill({ color: `${look.colour}14` }), zIndex: -200 }),
  ]);
  const marks = [area, pin(candidate.pose_3dof, grid, look, String(index + 1), 12, -index)];
  return index === 0 && candidate.ellipse ? [...marks, doubt(candidate, grid)] : marks;
}

/** Two standard deviations of the position. */
function doubt({ pose_3dof: pose, ellipse: { major_m, minor_m, theta } }, grid) {
  const ring = Array.from({ length: 49 }, (_, step) => {
    const angle = (step / 24) * Math.PI;
    const [along, across] = [2 * major_m * Math.cos(angle), 2 * minor_m * Math.sin(angle)];
    return grid.reach({ ...pose, theta }, Math.hypot(along, across), Math.atan2(across, along));
  });
  const feature = new Feature(new Polygon([ring.map(viewFromPixel)]));
  const stroke = new Stroke({ color: "#fff", width: 1.5 });
  feature.setStyle(new Style({ stroke, fill: new Fill({ color: "#ffffff38" }), zIndex: -150 }));
  return feature;
}

/** Angles and distances are the ground's, so the cone is skewed just as the raster is. */
function cone({ pose_3dof: pose, field_of_view_deg }, grid) {
  const spanDeg = Math.min(field_of_view_deg ?? 60, 360);
  const steps = 48;
  const arc = Array.from({ length: steps + 1 }, (_, step) =>
    grid.reach(pose, CONE_M, ((step / steps - 0.5) * spanDeg * Math.PI) / 180),
  );
  return spanDeg > 359 ? arc : [[pose.x, pose.y], ...arc];
}

function pin(pose, grid, look, label, radius, zIndex) {
  const here = viewFromPixel([pose.x, pose.y]);
  const [aheadX, aheadY] = viewFromPixel(grid.reach(pose, 1));
  const length = Math.hypot(aheadX - here[0], aheadY - here[1]);
  const head = new Style({
    zIndex: zIndex + 0.5,
    image: new Circle({
      radius,
      fill: new Fill({ color: look.disc }),
      stroke: new Stroke({ color: look.dash ? look.colour : "#fff", width: 2 }),
    }),
    text: new Text({
      text: label,
      font: `bold ${radius + 3}px sans-serif`,
      offsetY: 1,
      fill: new Fill({ color: look.ink }),
    }),
  });
  const feature = new Feature(new Point(here));
  feature.setStyle((_, resolution) => {
    const scale = ((radius / 12) * (POINTER_PX + 12) * resolution) / length;
    const tip = [here[0] + (aheadX - here[0]) * scale, here[1] + (aheadY - here[1]) * scale];
    return [...haloed(look.colour, 3, zIndex, {}, new LineString([here, tip])), head];
  });
  return feature;
}

/** A line with a white edge, which shows on any imagery. */
function haloed(color, width, zIndex, options, geometry) {
  const halo = new Stroke({ color: "#fff", width: width + 2.5, ...options });
  return [
    new Style({ geometry, zIndex, stroke: halo }),
    new Style({ geometry, zIndex: zIndex + 0.1, stroke: new Stroke({ color, width, ...options }) }),
  ];
}
