// A map's pixel grid, and where it lies on the ground and on the globe. See docs/coordinates.md.
import proj4 from "proj4";

const TOLERANCE_M = 0.5;
const RAD = Math.PI / 180;

const times = ([a, b, c, d], [x, y]) => [a * x + b * y, c * x + d * y];
const determinant = ([a, b, c, d]) => a * d - b * c;
const inverse = ([a, b, c, d]) => [d, -b, -c, a].map((value) => value / (a * d - b * c));
const forward = (angle) => [Math.sin(angle), -Math.cos(angle)];
const angleOf = ([x, y]) => Math.atan2(x, -y);

export class Grid {
  #toLonLat = null;
  #groundFromPixel;
  #pixelFromGround;

  /** `map` is the API's description of a map. */
  constructor(map) {
    this.map = map;
    this.#groundFromPixel = map.ground_from_pixel;
    this.#pixelFromGround = inverse(map.ground_from_pixel);
    if (map.crs_wkt) this.#toLonLat = checkedProjection(map);
  }

  get isMirrored() {
    return determinant(this.#groundFromPixel) < 0;
  }

  get projectionFailed() {
    return Boolean(this.map.crs_wkt) && !this.#toLonLat;
  }

  lonLat(x, y) {
    return this.#toLonLat?.(x, y) ?? null;
  }

  describePlace(x, y) {
    const pixels = `x ${x.toFixed(1)}, y ${y.toFixed(1)} px`;
    const place = this.lonLat(x, y);
    if (!place) return pixels;
    const [lon, lat] = place;
    return `${hemisphere(lat, "NS")}, ${hemisphere(wrapDeg(lon), "EW")} · ${pixels}`;
  }

  /** Degrees from true north, or null on a map with no place on the globe. */
  bearingDeg(x, y, theta) {
    const step = this.#eastSouthM(x, y, forward(theta));
    return step && (angleOf(step) / RAD + 360) % 360;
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
    const heading = angleOf(times(this.#groundFromPixel, forward(theta)));
    const [dx, dy] = times(this.#pixelFromGround, forward(heading + turnRad));
    return [x + dx * distanceM, y + dy * distanceM];
  }

  #eastSouthM(x, y, [dx, dy]) {
    const [from, to] = [this.lonLat(x, y), this.lonLat(x + dx, y + dy)];
    return from && to && eastSouthM(from, to);
  }
}

/** Null unless proj4js agrees with the server, since a wrong position is worse than none. */
function checkedProjection({ crs_wkt, affine: [a, b, c, d, e, f], control_points }) {
  const [centre, ...others] = control_points;
  let converter;
  const unshifted = (x, y) => {
    try {
      converter ??= proj4(crs_wkt, "EPSG:4326");
      const place = converter.forward([a * x + b * y + c, d * x + e * y + f]);
      return place.every(Number.isFinite) ? place : null;
    } catch {
      return null;
    }
  };
  const origin = others.length && unshifted(centre.x, centre.y);
  if (!origin) return null;
  // proj4js lacks many datum shifts. Over a site they are constant, so one point gives them.
  const project = (x, y) => {
    const place = unshifted(x, y);
    return place && [place[0] + centre.lon - origin[0], place[1] + centre.lat - origin[1]];
  };
  const agrees = ({ x, y, lon, lat }) => {
    const place = project(x, y);
    return place && Math.hypot(...eastSouthM([lon, lat], place)) <= TOLERANCE_M;
  };
  return others.every(agrees) ? project : null;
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
