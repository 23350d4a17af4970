// Accounts for every file of a drop.
import { config } from "../common/api.js";
import { byId, el, showText } from "../common/dom.js";
import { counted, number } from "../common/words.js";

export class Receipt {
  counts = { accepted: 0, duplicate: 0, skipped: 0, failed: 0 };
  #offMap = 0;

  constructor() {
    byId("receipt").hidden = false;
    byId("receipt-close").onclick = () => {
      byId("receipt").hidden = true;
    };
    for (const id of ["close", "warning", "link"]) byId(`receipt-${id}`).hidden = true;
    byId("receipt-reasons").replaceChildren();
  }

  get files() {
    return Object.values(this.counts).reduce((sum, count) => sum + count);
  }

  note({ name, outcome, reason, off_map }) {
    this.counts[outcome]++;
    if (off_map && outcome === "accepted") {
      const photos = counted(++this.#offMap, "photo");
      showText(byId("receipt-warning"), `GPS puts ${photos} off the map. Is it the right site?`);
    }
    if (!reason) return;
    const line = el("li", { className: outcome }, el("strong", {}, name), `: ${reason}`);
    byId("receipt-reasons")[outcome === "failed" ? "prepend" : "append"](line);
  }

  /** Returns the sum, for the meter's line. */
  close(batch) {
    byId("receipt-close").hidden = false;
    if (batch) {
      showText(byId("receipt-link"), `The whole receipt of ${batch.name}`);
      byId("receipt-link").href = `${config.pages}batches/${batch.id}`;
    }
    const terms = Object.entries(this.counts).map(([name, count]) => `${number(count)} ${name}`);
    return `${counted(this.files, "file")}: ${terms.join(" + ")}`;
  }
}
