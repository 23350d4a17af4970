// Sends a map in chunks, and asks for its scale if the server finds none.
import { call, config } from "../common/api.js";
import { byId } from "../common/dom.js";
import { sendInChunks } from "./chunks.js";
import { onDropped, onPicked } from "./dropping.js";
import { Meter } from "./meter.js";

const SCALE_NEEDED = 4106;

const isSidecar = (file) =>
  config.sidecarSuffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix));

export class MapUpload {
  #meter = new Meter(byId("map-progress"), byId("map-status"));
  #url = null;
  #sidecars = [];
  #onDone;

  constructor(onDone) {
    this.#onDone = onDone;
    onPicked(byId("map-files"), (items) => this.#add(items));
    onDropped(byId("map-upload"), (items) => this.#add(items));
    byId("map-scale").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#run(() => this.#finish(byId("metres-per-pixel").value));
    });
  }

  /** One image with its sidecars, or more sidecars for the image already sent. */
  #add(items) {
    const files = items.map(({ file }) => file).filter((file) => file && file.name[0] !== ".");
    const images = files.filter((file) => !isSidecar(file));
    return this.#run(async () => {
      if (images.length > 1 || !(images.length || this.#url)) {
        throw new Error("Choose one map image, with its world file and .prj if it has them.");
      }
      if (images.length) await this.#send(images[0]);
      await this.#finish(null, files.filter(isSidecar));
    });
  }

  async #run(step) {
    if (byId("map-choose").disabled) return;
    byId("map-choose").disabled = true;
    byId("map-status").className = "";
    try {
      await step();
    } catch (error) {
      const resume = error.status === 0 ? " Choose the same file again to go on from here." : "";
      byId("map-status").className = error.code === SCALE_NEEDED ? "notice" : "problem";
      this.#meter.stop(error.message + resume);
      if (error.code === SCALE_NEEDED) {
        byId("map-scale").hidden = false;
        byId("metres-per-pixel").focus();
      }
    }
    byId("map-choose").disabled = false;
  }

  async #send(file) {
    const earlier = this.#url;
    [this.#url, this.#sidecars] = [null, []];
    byId("map-scale").hidden = true;
    this.#url = await sendInChunks(file, this.#meter);
    // The server clears abandoned uploads by itself, should this call fail.
    if (earlier && earlier !== this.#url) await call("DELETE", earlier).catch(() => null);
  }

  async #finish(metresPerPixel, newSidecars = []) {
    this.#meter.start("Preparing the map. A large one takes some minutes.");
    const byName = new Map([...this.#sidecars, ...newSidecars].map((file) => [file.name, file]));
    const form = new FormData();
    for (const file of byName.values()) form.append("sidecars", file);
    form.append("metres_per_pixel", metresPerPixel ?? "");
    form.append("imagery_date", byId("imagery-date").value);
    try {
      await call("POST", `${this.#url}/map`, form);
    } catch (error) {
      // Sidecars that were refused are forgotten; those that were not enough are kept.
      if (error.code === SCALE_NEEDED) this.#sidecars = [...byName.values()];
      throw error;
    }
    this.#url = null;
    byId("map-scale").hidden = true;
    this.#meter.stop();
    await this.#onDone();
  }
}
