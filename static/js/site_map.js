// The user's raster in its own pixel grid, with the poses on it.
import { ScaleLine, Zoom, ZoomToExtent } from "ol/control.js";
import { createEmpty, extend } from "ol/extent.js";
import { defaults as defaultInteractions } from "ol/interaction/defaults.js";
import TileLayer from "ol/layer/Tile.js";
import VectorLayer from "ol/layer/Vector.js";
import OlMap from "ol/Map.js";
import Projection from "ol/proj/Projection.js";
import TileImage from "ol/source/TileImage.js";
import VectorSource from "ol/source/Vector.js";
import TileGrid from "ol/tilegrid/TileGrid.js";
import View from "ol/View.js";
import { byId, showText } from "./dom.js";
import { candidateMarks, overviewMark, pixelFromView } from "./marks.js";

const MARGIN_PX = 24;
// Enough ground around a pose to recognise the place.
const CONTEXT_M = 100;

export class SiteMap {
  #overview = new VectorLayer({ source: new VectorSource() });
  #candidates = new VectorLayer({ source: new VectorSource() });
  #marksByRank = [];
  #grid;
  #map;

  constructor(grid, onSelect) {
    const { width, height, metres_per_pixel } = grid.map;
    const extent = [0, -height, width, 0];
    const projection = new Projection({
      code: `raster:${grid.map.sha256}`,
      units: "pixels",
      extent,
      // The scale bar lies along x.
      getPointResolution: (resolution) => resolution * metres_per_pixel[0],
    });
    this.#grid = grid;
    this.#map = new OlMap({
      target: "map",
      layers: [imagery(grid.map, projection), this.#overview, this.#candidates],
      controls: [
        new Zoom(),
        new ZoomToExtent({ extent, label: "Fit", tipLabel: "Show the whole map" }),
        new ScaleLine(),
      ],
      interactions: defaultInteractions({ onFocusOnly: false }),
      view: new View({
        projection,
        enableRotation: false,
        // Otherwise the view could not leave the raster, and a camera may stand outside it.
        multiWorld: true,
        minResolution: 1 / 16,
        maxResolution: Math.max(width, height) / 64,
      }),
    });
    this.#map.getView().fit(extent, { padding: Array(4).fill(MARGIN_PX) });
    this.#listen(onSelect);
    describe(grid);
  }

  dispose() {
    this.#map.dispose();
  }

  show(photos, selected) {
    const others = photos.filter((photo) => hasPose(photo) && photo !== selected);
    const marks = others.map((photo) => overviewMark(photo, this.#grid));
    replaceFeatures(this.#overview, marks);
    const candidates = hasPose(selected) ? selected.result.candidates : [];
    this.#marksByRank = candidates.map((_, index) => candidateMarks(selected, index, this.#grid));
    replaceFeatures(this.#candidates, this.#marksByRank.flat());
    this.#overview.setOpacity(candidates.length ? 0.45 : 1);
  }

  /** Move to one of the chosen photo's candidates, or to all of them. */
  focus(index) {
    const marks = index === undefined ? this.#marksByRank.flat() : this.#marksByRank[index];
    if (!marks?.length) return;
    const extent = createEmpty();
    for (const mark of marks) extend(extent, mark.getGeometry().getExtent());
    // The panel may have just opened.
    this.#map.updateSize();
    const sidePx = Math.min(...this.#map.getSize());
    this.#map.getView().fit(extent, {
      padding: Array(4).fill(Math.min(3 * MARGIN_PX, sidePx / 6)),
      minResolution: CONTEXT_M / this.#grid.map.metres_per_pixel[0] / sidePx,
      duration: window.matchMedia("(prefers-reduced-motion)").matches ? 0 : 250,
    });
  }

  #listen(onSelect) {
    const photoAt = (pixel) =>
      this.#map.forEachFeatureAtPixel(pixel, (mark) => mark.get("photoId"), { hitTolerance: 4 });
    this.#map.on("click", ({ pixel }) => {
      const id = photoAt(pixel);
      if (id) onSelect(id);
    });
    let pointer = null;
    const showPlace = () => {
      const place = pointer && this.#map.getCoordinateFromPixel(pointer);
      showText(byId("readout"), place && this.#grid.describePlace(...pixelFromView(place)));
    };
    this.#map.on("moveend", showPlace);
    this.#map.on("pointermove", ({ pixel, dragging }) => {
      pointer = pixel;
      if (dragging) return;
      byId("map").classList.toggle("over-mark", Boolean(photoAt(pixel)));
      showPlace();
    });
    this.#map.getViewport().addEventListener("pointerleave", () => {
      pointer = null;
      showPlace();
    });
  }
}

const hasPose = (photo) => photo?.status !== "failed" && photo?.result?.candidates.length > 0;

function replaceFeatures(layer, features) {
  layer.getSource().clear(true);
  layer.getSource().addFeatures(features);
}

function imagery({ tile_url, tile_px, levels }, projection) {
  const extent = projection.getExtent();
  const resolutions = Array.from({ length: levels }, (_, z) => 2 ** (levels - 1 - z));
  const source = new TileImage({
    projection,
    tileGrid: new TileGrid({ extent, origin: [0, 0], resolutions, tileSize: tile_px }),
    zDirection: -1,
    tileUrlFunction: ([z, column, row]) =>
      tile_url
        .replace("{level}", levels - 1 - z)
        .replace("{column}", column)
        .replace("{row}", row),
  });
  return new TileLayer({ source, extent });
}

function describe(grid) {
  const north = grid.northTheta();
  byId("north").hidden = north === null;
  byId("north").firstElementChild.style.rotate = `${north ?? 0}rad`;
  const [xM, yM] = grid.map.metres_per_pixel;
  const notices = [
    grid.isMirrored && "This raster is stored mirrored, and is drawn as stored.",
    Math.abs(Math.log(xM / yM)) > 0.05 &&
      "Its pixels are not square on the ground: the scale bar holds from left to right.",
    grid.projectionFailed &&
      `The browser cannot project ${grid.map.crs_name} to within 0.5 m, so positions are in pixels.`,
  ];
  showText(byId("map-notice"), notices.filter(Boolean).join(" "));
}
