// The photos that this reviewer holds: the one in view, and those loaded ahead of it.
import { call, callWithRetries, config } from "../common/api.js";

const AHEAD = 2;
const RENEW_MS = 40_000;

// With the rank that it had then, since a rerun moves a photo in the queue.
const placeOf = ({ id, queue_rank }) => ({ after: id, after_rank: queue_rank });

export class Queue {
  /** Null until the server has said. */
  remaining = null;
  /** Who else holds the photo in view. */
  holder = null;
  #filters;
  #handlers;
  #current = null;
  #ahead = [];
  #after;
  #filling = Promise.resolve();
  #renewing;
  #closed = !config.can.review;

  /** `onAhead(photo, index)` is for preloading, and `onChange` for the count and the holder. */
  constructor(filters, handlers) {
    this.#filters = filters;
    this.#handlers = handlers;
    this.#renewing = setInterval(() => this.#hold().catch(() => null), RENEW_MS);
  }

  /** The next photo if it is here already, so that showing it need not wait a tick. */
  nextInHand() {
    this.#current = this.#ahead.shift() ?? null;
    this.holder = null;
    if (this.#current) this.#fill().catch(() => null);
    return this.#current;
  }

  async next() {
    await this.#fill();
    return this.nextInHand();
  }

  /** Put a photo in view out of turn. The one that was there comes next. */
  async jumpTo(photo) {
    const waiting = [this.#current, ...this.#ahead];
    this.#ahead = waiting.filter((each) => each && each.id !== photo.id && !each.decided);
    this.#current = photo;
    this.#after ??= placeOf(photo);
    await this.#hold();
    this.#fill().catch(() => null);
    return photo;
  }

  noteDecided(photo) {
    photo.decided = true;
    this.#ahead = this.#ahead.filter(({ id }) => id !== photo.id);
    this.recount().catch(() => null);
  }

  recount() {
    return this.#fill(0);
  }

  release(...photos) {
    const release = photos.filter(Boolean).map(({ id }) => id);
    // A hold that is not given back lapses by itself.
    return call("POST", `${config.api}/holds`, { release }, { keepalive: true }).catch(() => null);
  }

  close() {
    clearInterval(this.#renewing);
    if (!this.#closed) this.release(this.#current, ...this.#ahead);
    this.#closed = true;
  }

  #fill(most = AHEAD + 1) {
    const step = async () => {
      if (this.#closed) return;
      const room = AHEAD + (this.#current ? 0 : 1) - this.#ahead.length;
      const count = Math.max(0, Math.min(most, room));
      const body = { ...this.#filters, ...this.#after, count };
      const { photos, remaining } = await callWithRetries("POST", `${config.api}/queue`, body);
      if (this.#closed) return this.release(...photos);
      const known = [this.#current, ...this.#ahead].map((photo) => photo?.id);
      this.#ahead.push(...photos.filter(({ id }) => !known.includes(id)));
      if (photos.length) this.#after = placeOf(photos.at(-1));
      this.remaining = remaining;
      this.#ahead.forEach(this.#handlers.onAhead);
      this.#handlers.onChange();
    };
    this.#filling = this.#filling.then(step, step);
    return this.#filling;
  }

  /** After a sleep the holds have lapsed, and others may have been given these photos. */
  async #hold() {
    if (this.#closed) return;
    const hold = [this.#current, ...this.#ahead].filter(Boolean).map(({ id }) => id);
    const body = { hold: hold.slice(0, 20) };
    const { held_by_others: others } = await call("POST", `${config.api}/holds`, body);
    this.#ahead = this.#ahead.filter(({ id }) => !others[id]);
    this.holder = others[this.#current?.id] ?? null;
    this.#handlers.onChange();
  }
}
