// Sends a map in chunks, and asks for its scale if the server finds none.
import { call, callWithRetries, config } from "./api.js";
import { byId } from "./dom.js";

const SCALE_NEEDED = 4106;

const isSidecar = (file) =>
  config.sidecarSuffixes.some((suffix) => file.name.toLowerCase().endsWith(suffix));

export class MapUpload {
  busy = false;
  #upload = null;
  #sidecars = [];
  #onDone;

  constructor(onDone) {
    this.#onDone = onDone;
    byId("map-scale").addEventListener("submit", (event) => {
      event.preventDefault();
      this.#run(() => this.#finish(byId("metres-per-pixel").value));
    });
  }

  /** One image with its sidecars, or more sidecars for the image already sent. */
  add(items) {
    const files = items.map(({ file }) => file).filter((file) => file && file.name[0] !== ".");
    const images = files.filter((file) => !isSidecar(file));
    return this.#run(async () => {
      if (images.length > 1 || !(images.length || this.#upload)) {
        throw new Error("Choose one map image, with its world file and .prj if it has them.");
      }
      if (images.length) await this.#send(images[0]);
      await this.#finish(null, files.filter(isSidecar));
    });
  }

  async #run(step) {
    if (this.busy) return;
    this.#setBusy(true);
    byId("map-status").className = "";
    try {
      await step();
      byId("map-status").textContent = "";
    } catch (error) {
      byId("map-status").className = error.code === SCALE_NEEDED ? "notice" : "problem";
      byId("map-status").textContent = error.message;
      if (error.code === SCALE_NEEDED) {
        byId("map-scale").hidden = false;
        byId("metres-per-pixel").focus();
      }
    }
    this.#setBusy(false);
  }

  #setBusy(busy) {
    this.busy = busy;
    byId("map-choose").disabled = busy;
    byId("map-progress").hidden = !busy;
  }

  async #send(file) {
    // The server clears abandoned uploads by itself, should this call fail.
    if (this.#upload) await call("DELETE", this.#upload.url).catch(() => null);
    this.#upload = null;
    this.#sidecars = [];
    byId("map-scale").hidden = true;
    byId("map-status").textContent = `Uploading ${file.name}`;
    const { name, size } = file;
    const upload = await call("POST", `${config.api}/map-uploads`, { name, size });
    for (let offset = 0; offset < size; offset += upload.chunk_bytes) {
      byId("map-progress").value = offset / size;
      const chunk = file.slice(offset, offset + upload.chunk_bytes);
      await callWithRetries("PUT", `${upload.url}?offset=${offset}`, chunk);
    }
    this.#upload = upload;
  }

  async #finish(metresPerPixel, newSidecars = []) {
    byId("map-status").textContent = "Preparing the map. A large one takes some minutes.";
    byId("map-progress").removeAttribute("value");
    const byName = new Map([...this.#sidecars, ...newSidecars].map((file) => [file.name, file]));
    const form = new FormData();
    for (const file of byName.values()) form.append("sidecars", file);
    form.append("metres_per_pixel", metresPerPixel ?? "");
    try {
      await call("POST", `${this.#upload.url}/finish`, form);
    } catch (error) {
      // Sidecars that were refused are forgotten; those that were not enough are kept.
      if (error.code === SCALE_NEEDED) this.#sidecars = [...byName.values()];
      throw error;
    }
    this.#upload = null;
    byId("map-scale").hidden = true;
    await this.#onDone();
  }
}
