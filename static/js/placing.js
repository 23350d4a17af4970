// Gives a map its scale or its place on the globe, from points that a person clicks on it.
import { Point } from "ol/geom.js";
import { call, config } from "./common/api.js";
import { byId, el, showText } from "./common/dom.js";
import { attempt, reloadWith, valuesOf } from "./common/forms.js";
import { metres } from "./common/words.js";
import { disc, LOOKS, pixelFromView, styled, viewOf } from "./map/poses.js";
import { replaceFeatures, SiteMap } from "./map/site_map.js";

const url = byId("placing").dataset.map;
const rows = byId("points");
let layer;

const points = () =>
  [...rows.children].map((row) => {
    const [x, y, east, north] = [...row.querySelectorAll("input")].map(({ value }) => value.trim());
    return { x: Number(x), y: Number(y), east, north };
  });

function draw() {
  const mark = (point, index) =>
    styled(new Point(viewOf(point)), disc(LOOKS.own, `${index + 1}`, 9));
  replaceFeatures(layer, points().map(mark));
  for (const shown of [byId("fit"), ...rows.querySelectorAll("output")]) showText(shown, "");
  byId("no-points").hidden = rows.children.length > 0;
}

function addPoint([x, y]) {
  const field = (label, more) => el("label", { className: "field" }, label, el("input", more));
  const pixel = (value) => ({
    type: "number",
    step: "any",
    required: true,
    value: value.toFixed(1),
  });
  const remove = el(
    "button",
    { type: "button", className: "close", ariaLabel: "Remove the point" },
    "×",
  );
  const east = field("Longitude or easting", { required: true, maxLength: 60 });
  const north = field("Latitude or northing", { required: true, maxLength: 60 });
  const cells = [field("x", pixel(x)), field("y", pixel(y)), east, north];
  const row = el("li", {}, el("div", { className: "point" }, cells), el("output"), remove);
  remove.onclick = () => {
    row.remove();
    draw();
  };
  east.lastChild.onpaste = (event) => {
    // Web maps copy a place as latitude, longitude.
    const pair = event.clipboardData.getData("text").match(/^\s*(-?\d+\.\d+), *(-?\d+\.\d+)\s*$/);
    if (!pair || !/^(EPSG:)?4326$/i.test(byId("crs").value.trim())) return;
    event.preventDefault();
    [north.lastChild.value, east.lastChild.value] = pair.slice(1);
  };
  rows.append(row);
  east.lastChild.focus();
  draw();
}

function describe({ kind, misses_m, moved_m, metres_per_pixel: [pixelM] }) {
  rows.querySelectorAll("output").forEach((output, index) => {
    showText(output, `${metres(misses_m[index])} out`);
  });
  const moved = moved_m === undefined ? "" : ` The map moves by ${metres(moved_m)}.`;
  const checked =
    misses_m.length > (kind === "shift" ? 1 : 2) ? "" : " One more point would check it.";
  return `A ${kind}, with pixels of ${pixelM.toPrecision(3)} m.${moved}${checked}`;
}

function onSubmit(form, body) {
  form?.addEventListener("submit", (event) => {
    event.preventDefault();
    const check = event.submitter?.value === "check";
    attempt(form, async () => {
      const reply = await call("POST", `${url}/placing`, { ...body(valuesOf(form)), check });
      if (check) showText(byId("fit"), describe(reply));
      else
        reloadWith("The map is placed. Rerun the photos that were in doubt.", null, config.pages);
    });
  });
}

onSubmit(byId("by-points"), ({ crs }) => ({ crs, points: points() }));
onSubmit(byId("by-length"), ({ length_m }) => {
  const [first, second] = points();
  const lengthPx = second && Math.hypot(second.x - first.x, second.y - first.y);
  if (!lengthPx) throw new Error("Click the two ends of that length on the map first.");
  return { metres_per_pixel: length_m / lengthPx };
});
onSubmit(byId("by-scale"), (values) => values);

call("GET", url).then(
  (map) => {
    const siteMap = new SiteMap(map);
    layer = siteMap.layer();
    siteMap.ol.on("singleclick", ({ coordinate }) => addPoint(pixelFromView(coordinate)));
    byId("add-point").onclick = () => addPoint(pixelFromView(siteMap.ol.getView().getCenter()));
    rows.addEventListener("input", draw);
  },
  (error) => showText(byId("alert"), error.message),
);
