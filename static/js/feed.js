// Keeps a copy of the project's photos by asking what changed.
import { call, config } from "./api.js";

export class PhotoFeed {
  photos = new Map();
  #cursor = "0-0";

  /** Resolves to whether anything changed. A photo is a new object only if it changed. */
  async update() {
    const copy = new Map(this.photos);
    let page = await readChanges(this.#cursor, copy);
    // Removals leave no trace in the changes, but they show in the total.
    const someRemoved = copy.size > page.total;
    if (someRemoved) {
      copy.clear();
      page = await readChanges("0-0", copy);
    }
    const changed = someRemoved || page.next !== this.#cursor;
    this.photos = copy;
    this.#cursor = page.next;
    return changed;
  }
}

async function readChanges(cursor, photos) {
  let page = { next: cursor, more: true };
  while (page.more) {
    page = await call("GET", `${config.api}/photos?after=${page.next}`);
    for (const photo of page.photos) photos.set(photo.id, photo);
  }
  return page;
}
