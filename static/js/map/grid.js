// A map's pixel grid, and where it lies on the ground and on the globe. See docs/coordinates.md.
import proj4 from "proj4";
import { degrees } from "../common/words.js";

const TOLERANCE_M = 0.5;
const RAD = Math.PI / 180;

const times = ([a, b, c, d], [x, y]) => [a * x + b * y, c * x + d * y];
const determinant = ([a, b, c, d]) => a * d - b * c;
const inverse = ([a, b, c, d]) => [d, -b, -c, a].map((value) => value / (a * d - b * c));
const forward = (angle) => [Math.sin(angle), -Math.cos(angle)];
const angleOf = ([x, y]) => (Math.atan2(x, -y) + 2 * Math.PI) % (2 * Math.PI);

export class Grid {
  #globe = null;
  #system = null;
  #groundFromPixel;
  #pixelFromGround;

  /** `map` is the API's description of a map. */
  constructor(map) {
    this.map = map;
    this.#groundFromPixel = map.ground_from_pixel;
    this.#pixelFromGround = inverse(map.ground_from_pixel);
    const truths = map.control_points.map(({ lon, lat }) => [lon, lat]);
    const apartM = (first, second) => Math.hypot(...eastSouthM(first, second));
    if (map.crs_wkt) this.#globe = checkedProjection(map, "EPSG:4326", truths, apartM);
  }

  get isMirrored() {
    return determinant(this.#groundFromPixel) < 0;
  }

  get isOnGlobe() {
    return Boolean(this.#globe);
  }

  /** Show places in a system as the API describes it. Returns whether it could be trusted. */
  showIn(system) {
    const apartM = ([x0, y0], [x1, y1]) => Math.hypot(x1 - x0, y1 - y0) * system.unit_m;
    const projection =
      system && checkedProjection(this.map, system.wkt, system.control_points, apartM);
    this.#system = projection && { ...system, projection };
    return Boolean(projection);
  }

  lonLat(x, y) {
    return this.#globe?.forward([x, y]) ?? null;
  }

  pixelAt(lonLat) {
    return this.#globe?.inverse(lonLat) ?? null;
  }

  describePlace(x, y) {
    const pixels = `x ${x.toFixed(1)}, y ${y.toFixed(1)} px`;
    const chosen = this.#system?.projection.forward([x, y]);
    if (chosen) {
      const numbers = chosen.map((value) => value.toFixed(this.#system.unit_m > 1000 ? 7 : 2));
      return `${numbers.join(", ")} (${this.#system.code}) · ${pixels}`;
    }
    const place = this.lonLat(x, y);
    if (!place) return pixels;
    const [lon, lat] = place;
    return `${hemisphere(lat, "NS")}, ${hemisphere(wrapDeg(lon), "EW")} · ${pixels}`;
  }

  describeHeading({ x, y, theta }) {
    const step = this.#eastSouthM(x, y, forward(theta));
    return step
      ? `${degrees(angleOf(step) / RAD)} from true north`
      : `${degrees(theta / RAD)} from the map's top`;
  }

  /** Where true north lies at the map's centre, as a theta; or null. */
  northTheta() {
    const [x, y] = [this.map.width / 2, this.map.height / 2];
    const [alongX, alongY] = [this.#eastSouthM(x, y, [1, 0]), this.#eastSouthM(x, y, [0, 1])];
    if (!alongX || !alongY) return null;
    return angleOf(times(inverse([alongX[0], alongY[0], alongX[1], alongY[1]]), [0, -1]));
  }

  /** The pixel at a distance from a pose, turned clockwise on the ground from where it faces. */
  reach({ x, y, theta }, distanceM, turnRad = 0) {
    const [dx, dy] = times(this.#pixelFromGround, forward(this.#heading(theta) + turnRad));
    return [x + dx * distanceM, y + dy * distanceM];
  }

  /** The pixel that lies so many metres to the right of a pose, and ahead of it. */
  beside(pose, rightM, aheadM) {
    return this.reach(pose, Math.hypot(rightM, aheadM), Math.atan2(rightM, aheadM));
  }

  /** The inverse of `beside`. */
  seenFrom(pose, { x, y }) {
    const step = times(this.#groundFromPixel, [x - pose.x, y - pose.y]);
    const [right, down] = forward(angleOf(step) - this.#heading(pose.theta));
    return [right * Math.hypot(...step), -down * Math.hypot(...step)];
  }

  apartM(first, second) {
    return Math.hypot(...times(this.#groundFromPixel, [second.x - first.x, second.y - first.y]));
  }

  #heading(theta) {
    return angleOf(times(this.#groundFromPixel, forward(theta)));
  }

  #eastSouthM(x, y, [dx, dy]) {
    const [from, to] = [this.lonLat(x, y), this.lonLat(x + dx, y + dy)];
    return from && to && eastSouthM(from, to);
  }
}

/** The pose at a pixel that faces another. */
export const facing = ({ x, y }, [toX, toY]) => ({ x, y, theta: angleOf([toX - x, toY - y]) });

/** Null unless proj4js agrees with the server, since a wrong position is worse than none. */
function checkedProjection({ crs_wkt, affine, control_points }, target, truths, apartM) {
  const [a, b, c, d, e, f] = affine;
  let converter;
  let shift = [0, 0];
  const guarded = (convert) => (point) => {
    try {
      converter ??= proj4(crs_wkt, target);
      const converted = convert(point);
      return converted.every(Number.isFinite) ? converted : null;
    } catch {
      return null;
    }
  };
  const project = guarded(([x, y]) => {
    const place = converter.forward([a * x + b * y + c, d * x + e * y + f]);
    return [place[0] + shift[0], place[1] + shift[1]];
  });
  const unproject = guarded((place) => {
    const [east, north] = converter.inverse([place[0] - shift[0], place[1] - shift[1]]);
    return times(inverse([a, b, d, e]), [east - c, north - f]);
  });
  const pixels = control_points.map(({ x, y }) => [x, y]);
  const origin = pixels.length > 1 && project(pixels[0]);
  if (!origin) return null;
  // proj4js lacks many datum shifts. Over a site they are constant, so one point gives them.
  shift = [truths[0][0] - origin[0], truths[0][1] - origin[1]];
  const agrees = (place, index) => place && apartM(truths[index], place) <= TOLERANCE_M;
  return pixels.map(project).every(agrees) ? { forward: project, inverse: unproject } : null;
}

/** A short step in metres, by the WGS 84 ellipsoid's two radii of curvature. */
function eastSouthM([lon0, lat0], [lon1, lat1]) {
  const [equatorM, eccentricity2] = [6378137, 0.00669437999014];
  const w2 = 1 - eccentricity2 * Math.sin(lat0 * RAD) ** 2;
  const acrossM = equatorM / Math.sqrt(w2);
  const meridianM = (acrossM * (1 - eccentricity2)) / w2;
  const eastM = wrapDeg(lon1 - lon0) * RAD * acrossM * Math.cos(lat0 * RAD);
  return [eastM, (lat0 - lat1) * RAD * meridianM];
}

const wrapDeg = (angle) => angle - 360 * Math.round(angle / 360);
const hemisphere = (angle, names) => `${Math.abs(angle).toFixed(6)}° ${names[angle < 0 ? 1 : 0]}`;
