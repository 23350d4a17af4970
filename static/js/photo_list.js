import { byId, el } from "./dom.js";
import { badge, STATUSES } from "./statuses.js";

const byName = new Intl.Collator(undefined, { numeric: true });

export class PhotoList {
  #rows = new WeakMap();
  #filters = new Map();
  #onSelect;

  constructor({ onSelect, onFilter }) {
    this.#onSelect = onSelect;
    for (const status of [null, ...Object.keys(STATUSES)]) {
      const button = el("button", { hidden: true, onclick: () => onFilter(status) });
      this.#filters.set(status, button);
      byId("filters").append(button);
    }
    byId("photo-list").addEventListener("keydown", stepWithArrows);
  }

  showFilters(photos, chosen) {
    for (const [status, button] of this.#filters) {
      const count = photos.filter((photo) => !status || photo.status === status).length;
      button.textContent = `${STATUSES[status]?.label ?? "All"} ${count}`;
      button.ariaPressed = String(status === chosen);
      button.hidden = !photos.length || (!count && status !== chosen);
      if (status === "failed") byId("retry-failed").hidden = !count || chosen !== status;
    }
    byId("no-photos").hidden = photos.length > 0;
  }

  show(photos, selectedId) {
    const list = byId("photo-list");
    const focusedId = list.querySelector(":focus")?.value;
    const sorted = [...photos].sort((a, b) => byName.compare(a.name, b.name) || a.id - b.id);
    const rows = sorted.map((photo) => this.#row(photo));
    // Rows that did not change stay put, so a click or a scroll in progress survives.
    const kept = new Set(rows);
    for (const row of [...list.children]) if (!kept.has(row)) row.remove();
    let next = list.firstElementChild;
    for (const row of rows) {
      if (row === next) next = next.nextElementSibling;
      else list.insertBefore(row, next);
      const button = row.firstElementChild;
      button.ariaCurrent = button.value === String(selectedId) ? "true" : null;
      if (button.value === focusedId) button.focus({ preventScroll: true });
    }
  }

  reveal() {
    byId("photo-list").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  #row(photo) {
    if (!this.#rows.has(photo)) {
      const button = el(
        "button",
        { value: photo.id, title: photo.name, onclick: () => this.#onSelect(photo.id) },
        el("img", { loading: "lazy", alt: "", src: photo.thumbnail_url }),
        el("span", { className: "name" }, photo.name),
        badge(photo.status),
      );
      this.#rows.set(photo, el("li", {}, button));
    }
    return this.#rows.get(photo);
  }
}

function stepWithArrows(event) {
  const side = { ArrowDown: "nextElementSibling", ArrowUp: "previousElementSibling" }[event.key];
  const button = side && event.target.closest("li")?.[side]?.firstElementChild;
  if (!button) return;
  event.preventDefault();
  button.focus();
  button.click();
}
