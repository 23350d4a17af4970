// The two ways to look at a photo. Both map between the viewer's pixels and the photo's uv.

const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const RAD = Math.PI / 180;

export class FlatView {
  size = [1, 1];
  look = null;
  #aspect;
  #zoom = 1;
  #middle = [0.5, 0.5];

  constructor(aspect) {
    this.#aspect = aspect;
  }

  /** The whole photo's width and height in the viewer. */
  get #span() {
    const width = this.#zoom * Math.min(this.size[0], this.size[1] / this.#aspect);
    return [width, width * this.#aspect];
  }

  uvAt(place) {
    return place.map(
      (at, axis) => this.#middle[axis] + (at - this.size[axis] / 2) / this.#span[axis],
    );
  }

  placeOf(uv) {
    return uv.map((at, axis) => this.size[axis] / 2 + (at - this.#middle[axis]) * this.#span[axis]);
  }

  pan(...step) {
    this.#middle = this.#middle.map((at, axis) => {
      const rim = Math.min(0.5, this.size[axis] / 2 / this.#span[axis]);
      return clamp(at - step[axis] / this.#span[axis], rim, 1 - rim);
    });
  }

  zoom(factor, about) {
    const uv = this.uvAt(about);
    this.#zoom = clamp(this.#zoom * factor, 1, 40);
    this.pan(...this.placeOf(uv).map((at, axis) => about[axis] - at));
  }

  paint(context, picture) {
    context.drawImage(picture, ...this.placeOf([0, 0]), ...this.#span);
  }
}

/** A pinhole view from inside an equirectangular picture. It needs no WebGL. */
export class SphereView {
  size = [1, 1];
  #sphere;
  #yawRad = 0;
  #downRad = 10 * RAD;
  #wideDeg = 100;
  #source = {};

  constructor(sphere) {
    this.#sphere = sphere;
  }

  get look() {
    return { yawRad: this.#yawRad, wideDeg: this.#wideDeg };
  }

  get #focalPx() {
    return this.size[0] / 2 / Math.tan((this.#wideDeg * RAD) / 2);
  }

  uvAt([x, y]) {
    const [u, v] = this.#lookUp()(x - this.size[0] / 2, y - this.size[1] / 2);
    return [u, v];
  }

  placeOf([u, v]) {
    const { width_rad, top_rad, height_rad } = this.#sphere;
    const [right, down] = [(u - 0.5) * width_rad - this.#yawRad, v * height_rad - top_rad];
    const [cos, sin] = [Math.cos(this.#downRad), Math.sin(this.#downRad)];
    const [level, ahead] = [Math.sin(down), Math.cos(down) * Math.cos(right)];
    const depth = (ahead * cos + level * sin) / this.#focalPx;
    const offset = [Math.cos(down) * Math.sin(right), level * cos - ahead * sin];
    return depth > 0 ? offset.map((at, axis) => this.size[axis] / 2 + at / depth) : null;
  }

  pan(x, y) {
    this.#yawRad -= x / this.#focalPx;
    this.#downRad = clamp(this.#downRad - y / this.#focalPx, -80 * RAD, 80 * RAD);
  }

  zoom(factor) {
    this.#wideDeg = clamp(this.#wideDeg / factor, 8, 120);
  }

  paint(context, picture) {
    const { width, height, pixels } = this.#pixelsOf(picture);
    // No finer than the picture is, which keeps turning smooth.
    const scale = Math.min(1, (1.5 * width) / this.#sphere.width_rad / this.#focalPx);
    const [columns, rows] = this.size.map((side) => Math.ceil(side * scale));
    const view = new ImageData(columns, rows);
    const [target, lookUp] = [new Uint32Array(view.data.buffer), this.#lookUp()];
    for (let row = 0; row < rows; row++) {
      for (let column = 0; column < columns; column++) {
        const uv = lookUp((column + 0.5 - columns / 2) / scale, (row + 0.5 - rows / 2) / scale);
        if (uv[0] < 0 || uv[0] >= 1 || uv[1] < 0 || uv[1] >= 1) continue;
        target[row * columns + column] =
          pixels[((uv[1] * height) | 0) * width + ((uv[0] * width) | 0)];
      }
    }
    const sheet = new OffscreenCanvas(columns, rows);
    sheet.getContext("2d").putImageData(view, 0, 0);
    context.drawImage(sheet, 0, 0, ...this.size);
  }

  /** A function from an offset from the viewer's middle to uv. It reuses the array it returns. */
  #lookUp() {
    const { width_rad, top_rad, height_rad } = this.#sphere;
    const [cos, sin, focal] = [Math.cos(this.#downRad), Math.sin(this.#downRad), this.#focalPx];
    const [uv, yawRad, turn] = [new Float64Array(2), this.#yawRad, 2 * Math.PI];
    return (x, y) => {
      const [ahead, down] = [focal * cos - y * sin, y * cos + focal * sin];
      const right = Math.atan2(x, ahead) + yawRad;
      uv[0] = (right - turn * Math.round(right / turn)) / width_rad + 0.5;
      uv[1] = (top_rad + Math.atan(down / Math.sqrt(x * x + ahead * ahead))) / height_rad;
      return uv;
    };
  }

  #pixelsOf(picture) {
    if (this.#source.picture !== picture) {
      const { width, height } = picture;
      const context = new OffscreenCanvas(width, height).getContext("2d", {
        willReadFrequently: true,
      });
      context.drawImage(picture, 0, 0);
      const pixels = new Uint32Array(context.getImageData(0, 0, width, height).data.buffer);
      this.#source = { picture, width, height, pixels };
    }
    return this.#source;
  }
}
