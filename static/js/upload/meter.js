// A progress bar with the time left, and a guard against leaving the page meanwhile.

export class Meter {
  #bar;
  #line;
  #started;
  #timed;

  constructor(bar, line) {
    this.#bar = bar;
    this.#line = line;
    window.addEventListener("beforeunload", (event) => bar.hidden || event.preventDefault());
  }

  /** With no total, the bar only shows that something is going on. */
  start(label, total = 0, done = 0) {
    Object.assign(this, { label, total, done });
    [this.#started, this.#timed] = [performance.now(), 0];
    this.#bar.hidden = false;
    this.advance(0);
  }

  /** Work that took no time, such as a file that is already there, is left out of the rate. */
  advance(amount, { timed = true } = {}) {
    this.done += amount;
    if (timed) this.#timed += amount;
    if (this.total) this.#bar.value = this.done / this.total;
    else this.#bar.removeAttribute("value");
    this.#line.textContent = this.label + this.#timeLeft();
  }

  stop(text = "") {
    this.#bar.hidden = true;
    this.#line.textContent = text;
  }

  #timeLeft() {
    const spentS = (performance.now() - this.#started) / 1000;
    if (!this.#timed || spentS < 1) return "";
    const leftS = ((this.total - this.done) * spentS) / this.#timed;
    if (leftS < 55) return `, about ${5 * Math.ceil(leftS / 5) || 5} s left`;
    const minutes = Math.round(leftS / 60);
    return `, about ${minutes < 120 ? `${minutes} min` : `${Math.round(minutes / 60)} h`} left`;
  }
}
