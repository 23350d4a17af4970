// Sends a map's files in chunks, and asks for its scale if the server finds none.
import { call, config } from "../common/api.js";
import { byId } from "../common/dom.js";
import { sendInChunks } from "./chunks.js";
import { onDropped, onPicked } from "./dropping.js";
import { Meter } from "./meter.js";

const SCALE_NEEDED = 4106;

const endsWith = (suffixes) => (file) =>
  suffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix));
const isSidecar = endsWith(config.sidecarSuffixes);

export class MapUpload {
  #meter = new Meter(byId("map-progress"), byId("map-status"));
  #uploads = [];
  #sidecars = [];
  #onDone;

  constructor(onDone) {
    this.#onDone = onDone;
    onPicked(byId("map-files"), (items) => this.#add(items));
    onDropped(byId("map-upload"), (items) => this.#add(items));
    byId("map-scale").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#run(() => this.#finish({ metres_per_pixel: byId("metres-per-pixel").value }));
    });
    byId("map-measure").addEventListener("click", () => {
      this.#run(() => this.#finish({ unscaled: true }));
    });
  }

  /** Images with their sidecars, or more sidecars for the images already sent. */
  #add(items) {
    const files = items.map(({ file }) => file).filter((file) => file && file.name[0] !== ".");
    const others = files.filter((file) => !isSidecar(file));
    // A folder of tiles often holds a readme or an index too.
    const images = others.length > 1 ? others.filter(endsWith(config.mapSuffixes)) : others;
    return this.#run(async () => {
      if (!(images.length || this.#uploads.length)) {
        throw new Error("Choose a map image, with its world file and .prj if it has them.");
      }
      if (images.length) await this.#send(images);
      await this.#finish({}, files.filter(isSidecar));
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

  async #send(images) {
    const [earlier, sent] = [this.#uploads, []];
    [this.#uploads, this.#sidecars] = [[], []];
    byId("map-scale").hidden = true;
    images.sort((first, second) => (first.name < second.name ? -1 : 1));
    for (const file of images) sent.push(await sendInChunks(file, this.#meter));
    this.#uploads = sent;
    // The server clears abandoned uploads by itself, should these calls fail.
    for (const { url } of earlier) {
      if (!sent.some((each) => each.url === url)) await call("DELETE", url).catch(() => null);
    }
  }

  async #finish(fields, newSidecars = []) {
    this.#meter.start("Preparing the map. A large one takes some minutes.");
    const byName = new Map([...this.#sidecars, ...newSidecars].map((file) => [file.name, file]));
    const form = new FormData();
    for (const file of byName.values()) form.append("sidecars", file);
    for (const { id } of this.#uploads) form.append("uploads", id);
    for (const field of Object.entries(fields)) form.append(...field);
    form.append("imagery_date", byId("imagery-date").value);
    const map = await call("POST", `${config.api}/maps`, form).catch((error) => {
      // Sidecars that were refused are forgotten; those that were not enough are kept.
      if (error.code === SCALE_NEEDED) this.#sidecars = [...byName.values()];
      throw error;
    });
    this.#uploads = [];
    byId("map-scale").hidden = true;
    this.#meter.stop();
    if (map.is_scaled) await this.#onDone();
    else location.assign(`${config.pages}maps/${map.id}`);
  }
}
