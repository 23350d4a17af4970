import { el } from "./dom.js";

// Each has its own sign and words, so that colour never has to tell them apart.
export const STATUSES = {
  located: { sign: "✓", label: "Located" },
  uncertain: { sign: "?", label: "Uncertain" },
  failed: { sign: "✕", label: "Failed" },
  running: { sign: "◐", label: "Locating" },
  queued: { sign: "○", label: "Queued" },
  waiting: { sign: "○", label: "Waiting for a map" },
};

export function badge(status) {
  const { sign, label } = STATUSES[status];
  const mark = el("span", { ariaHidden: "true" }, sign);
  return el("span", { className: `badge ${status}` }, mark, label);
}
