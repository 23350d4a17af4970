// What a person can switch on a map: its coordinate system, a basemap and the site's assets.
import GeoJSON from "ol/format/GeoJSON.js";
import TileLayer from "ol/layer/Tile.js";
import { addCoordinateTransforms, fromLonLat, toLonLat } from "ol/proj.js";
import XYZ from "ol/source/XYZ.js";
import { Circle, Fill, Stroke, Style, Text } from "ol/style.js";
import { call, config, withQuery } from "../common/api.js";
import { byId, showText } from "../common/dom.js";
import { pixelFromView, viewFromPixel } from "./poses.js";

const ASSET_COLOUR = "#19e0c8";
const SYSTEM_KEY = `crossfix.system.${config.api}`;

export function offerSystems(grid, onChange) {
  const [form, field] = [byId("system"), byId("system-code")];
  const choose = async () => {
    const code = field.value.trim();
    let note = "";
    grid.showIn(null);
    try {
      const system = code && (await call("GET", withQuery(`${grid.map.url}/system`, { code })));
      if (system) note = describe(system, grid.showIn(system));
      localStorage.setItem(SYSTEM_KEY, code);
    } catch (error) {
      note = error.message;
    }
    showText(byId("system-note"), note);
    onChange();
  };
  form.hidden = !grid.map.crs_wkt;
  form.onsubmit = (event) => {
    event.preventDefault();
    choose();
  };
  field.value = localStorage.getItem(SYSTEM_KEY) ?? "";
  if (field.value && !form.hidden) choose();
}

function describe({ name, unit, covers_site }, trusted) {
  if (!trusted) return `The browser cannot compute ${name} to within 0.5 m here. Exports can.`;
  return `${name}, in ${unit}s.${covers_site ? "" : " It is not meant for this part of the world."}`;
}

/** Nothing is asked of its host until a person ticks the box. */
export function offerBasemap({ ol, grid }) {
  const { url, credit } = config.basemap;
  const box = byId("show-basemap");
  box.parentElement.hidden = !(url && grid.isOnGlobe);
  if (box.parentElement.hidden) return;
  const nowhere = [Number.NaN, Number.NaN];
  addCoordinateTransforms(
    ol.getView().getProjection(),
    "EPSG:3857",
    (place) => fromLonLat(grid.lonLat(...pixelFromView(place)) ?? nowhere),
    (place) => viewFromPixel(grid.pixelAt(toLonLat(place)) ?? nowhere),
  );
  // Public tile servers refuse requests that name no origin.
  const source = new XYZ({ url, maxZoom: 19, referrerPolicy: "origin" });
  const { width, height } = grid.map;
  const rim = 4 * Math.max(width, height);
  const extent = [-rim, -height - rim, width + rim, rim];
  ol.getView().getProjection().setExtent(extent);
  const layer = new TileLayer({ source, extent, zIndex: -1, visible: false });
  ol.addLayer(layer);
  box.checked = false;
  box.onchange = () => {
    layer.setVisible(box.checked);
    showText(byId("credit"), box.checked ? credit : "");
  };
}

export async function offerAssets(siteMap) {
  const box = byId("show-assets");
  const layer = siteMap.layer({ style: assetStyle, declutter: true, zIndex: 0 });
  const { layers } = await call("GET", `${config.api}/assets`).catch(() => ({ layers: [] }));
  const features = layers.flatMap((each) => new GeoJSON().readFeatures(each));
  for (const feature of features) feature.getGeometry().scale(1, -1, [0, 0]);
  layer.getSource().addFeatures(features);
  box.parentElement.hidden = !features.length;
  box.onchange = () => layer.setVisible(box.checked);
  box.onchange();
}

const assetLook = new Style({
  stroke: new Stroke({ color: ASSET_COLOUR, width: 2 }),
  image: new Circle({
    radius: 5,
    fill: new Fill({ color: ASSET_COLOUR }),
    stroke: new Stroke({ color: "#18202c" }),
    declutterMode: "none",
  }),
  text: new Text({
    font: "12px sans-serif",
    offsetY: -14,
    fill: new Fill({ color: "#fff" }),
    stroke: new Stroke({ color: "#18202c", width: 3 }),
  }),
});

function assetStyle(feature) {
  assetLook.getText().setText(feature.get("label"));
  return assetLook;
}
