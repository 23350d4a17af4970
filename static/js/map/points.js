// The project's photos on the map. The server gathers them by cell, so any number stays light.
import { buffer, getWidth } from "ol/extent.js";
import { Point } from "ol/geom.js";
import { call, config, withQuery } from "../common/api.js";
import { disc, LOOKS, pin, styled, viewOf } from "./poses.js";
import { replaceFeatures } from "./site_map.js";

const CELL_SCREEN_PX = 44;
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumFractionDigits: 0 });

export class Points {
  #ol;
  #query;
  #onError;
  #loading = false;
  #stale = false;
  #discs = new Map();

  /** `query` gives the filters of the moment. */
  constructor(siteMap, query, onError) {
    this.#ol = siteMap.ol;
    this.#query = query;
    this.#onError = onError;
    this.layer = siteMap.layer({ picked: true });
    this.#ol.on("moveend", () => this.load());
  }

  /** One request at a time, and then one more if the view has moved on. */
  async load() {
    this.#stale = true;
    if (this.#loading) return;
    this.#loading = true;
    while (this.#stale) {
      this.#stale = false;
      await this.#loadView().catch(this.#onError);
    }
    this.#loading = false;
  }

  /** Returns the filter for a cluster that no zoom can part, or else zooms in. */
  open({ x, y, cellPx }) {
    const view = this.#ol.getView();
    if (view.getResolution() <= 2 * view.getMinResolution()) {
      return [x - cellPx, y - cellPx, x + cellPx, y + cellPx].map((at) => at.toFixed(1)).join();
    }
    const resolution = Math.max(view.getResolution() / 4, view.getMinResolution());
    view.animate({ center: viewOf({ x, y }), resolution, duration: 200 });
    return null;
  }

  async #loadView() {
    const view = this.#ol.getView();
    const shown = view.calculateExtent();
    const [x0, y0, x1, y1] = buffer(shown, getWidth(shown) / 8);
    const cellPx = 2 ** Math.round(Math.log2(view.getResolution() * CELL_SCREEN_PX));
    const query = { ...this.#query(), box: [x0, -y1, x1, -y0].map(Math.round), cell_px: cellPx };
    const { points } = await call("GET", withQuery(`${config.api}/points`, query));
    const marks = points.map((point) => this.#mark({ ...point, cellPx }, query.failures));
    replaceFeatures(this.layer, marks);
  }

  #mark(point, failed) {
    const kind = failed ? "failure" : point.trusted === point.count ? "sure" : "unsure";
    const mark =
      point.count === 1 && !failed
        ? pin(point, LOOKS[kind], point.trusted ? "" : "?", point.trusted ? 6 : 8)
        : styled(new Point(viewOf(point)), this.#disc(kind, compact.format(point.count)));
    mark.set("target", point);
    return mark;
  }

  #disc(kind, label) {
    const key = kind + label;
    if (!this.#discs.has(key)) {
      this.#discs.set(key, disc(LOOKS[kind], label, 7 + 2 * label.length, { square: true }));
    }
    return this.#discs.get(key);
  }
}
