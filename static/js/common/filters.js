// The filter form, which the address mirrors, so that a link brings the same photos back.
import { byId } from "./dom.js";

export const inAddress = (name) => new URLSearchParams(location.search).get(name);

/** Empty values leave the address. */
export function putInAddress(values) {
  const address = new URL(location);
  for (const [name, value] of Object.entries(values)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history.replaceState(null, "", address);
}

export class Filters {
  #form = byId("filters");
  #fields = [...this.#form.elements].filter((field) => field.name);
  #onChange;
  #typing;

  constructor(onChange) {
    this.#onChange = onChange;
    for (const field of this.#fields) field.value = inAddress(field.name) ?? "";
    this.#form.addEventListener("submit", (event) => event.preventDefault());
    this.#form.addEventListener("input", ({ target }) => {
      clearTimeout(this.#typing);
      this.#typing = setTimeout(() => this.set({}), target.type === "search" ? 250 : 0);
    });
    byId("filters-clear").addEventListener("click", () => {
      this.set(Object.fromEntries(this.#fields.map(({ name }) => [name, ""])));
    });
    this.#showClear();
  }

  get values() {
    const pairs = this.#fields.map(({ name, value }) => [name, value.trim()]);
    return Object.fromEntries(pairs.filter(([, value]) => value));
  }

  set(changes) {
    for (const field of this.#fields) {
      field.value = changes[field.name] ?? field.value;
      putInAddress({ [field.name]: field.value.trim() });
    }
    this.#showClear();
    this.#onChange();
  }

  #showClear() {
    byId("filters-clear").hidden = !Object.keys(this.values).length;
  }
}
