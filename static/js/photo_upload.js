// Sends photos one a request, and keeps a receipt that accounts for every file.
import { callWithRetries, config } from "./api.js";
import { byId, el } from "./dom.js";

const AT_ONCE = 3;

export class PhotoUpload {
  #queue = [];
  #senders = 0;
  #total = 0;
  #counts = {};

  constructor() {
    byId("receipt-close").addEventListener("click", () => {
      byId("receipt").hidden = true;
    });
  }

  get busy() {
    return this.#senders > 0;
  }

  add(files) {
    if (!this.busy) {
      this.#total = 0;
      this.#counts = { added: 0, duplicate: 0, skipped: 0, failed: 0 };
      byId("receipt-reasons").replaceChildren();
    }
    this.#total += files.length;
    this.#queue = this.#queue.concat(files);
    for (let free = AT_ONCE - this.#senders; free > 0; free--) this.#sendAll();
    this.#show();
  }

  async #sendAll() {
    this.#senders++;
    while (this.#queue.length) {
      const item = this.#queue.shift();
      const [outcome, reason] = await send(item);
      this.#counts[outcome]++;
      if (reason) {
        const line = el("li", { className: outcome }, el("strong", {}, item.name), ` ${reason}`);
        byId("receipt-reasons")[outcome === "failed" ? "prepend" : "append"](line);
      }
      this.#show();
    }
    this.#senders--;
  }

  #show() {
    const counts = Object.entries(this.#counts).filter(([, count]) => count);
    const done = counts.reduce((sum, [, count]) => sum + count, 0);
    const finished = done === this.#total;
    byId("receipt").hidden = false;
    byId("receipt-close").hidden = !finished;
    Object.assign(byId("receipt-progress"), { hidden: finished, max: this.#total, value: done });
    byId("receipt-summary").textContent = finished
      ? counts.map(([outcome, count]) => `${count} ${outcome}`).join(", ")
      : `Uploading: ${done} of ${this.#total} done`;
  }
}

/** Resolves to the outcome, and the reason for any but "added". */
async function send({ file, name }) {
  if (!file) return ["failed", "could not be read from your disk."];
  if (/(^|\/)(\.|__MACOSX)/.test(name)) return ["skipped", "is a hidden or system file."];
  if (!config.photoSuffixes.some((suffix) => name.toLowerCase().endsWith(suffix))) {
    return ["skipped", "is not a JPEG, PNG, TIFF, WebP or HEIC photo."];
  }
  if (file.size > config.photoBytes) {
    return ["failed", `is over ${config.photoBytes / 2 ** 20} MiB. Save a smaller copy.`];
  }
  const form = new FormData();
  form.append("name", name);
  form.append("file", file, "photo");
  try {
    const photo = await callWithRetries("POST", `${config.api}/photos`, form);
    return photo.duplicate ? ["duplicate", `is already here as ${photo.name}.`] : ["added"];
  } catch (error) {
    return ["failed", `failed. ${error.message}`];
  }
}
