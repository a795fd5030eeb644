// The part of the picture that is in view.

const LARGEST_FIT = 1.4;
// Below this scale, small text cannot be read, and a node shows its name alone.
const READABLE = 0.66;
// The names of a few nodes say little, so these keep their bars for longer.
const FEW_NODES = 10;
const READABLE_IF_FEW = 0.5;

export class Camera {
  x = 0;
  y = 0;
  scale = 1;
  isFitted = true;
  size = { width: 1, height: 1 };

  constructor(svg, world) {
    this.svg = svg;
    this.world = world;
  }

  get frame() {
    return this.svg.getBoundingClientRect();
  }

  /** The least scale at which nodes show their bars. */
  get readable() {
    return this.size.nodes?.length <= FEW_NODES ? READABLE_IF_FEW : READABLE;
  }

  place(x, y, scale, isFitted = false) {
    Object.assign(this, { x, y, scale, isFitted });
    this.world.setAttribute("transform", `translate(${x} ${y}) scale(${scale})`);
    this.svg.classList.toggle("distant", scale < this.readable);
  }

  fit() {
    const { frame, size } = this;
    const scale = Math.min(frame.width / size.width, frame.height / size.height, LARGEST_FIT);
    if (scale === 0) return;
    const x = (frame.width - size.width * scale) / 2;
    this.place(x, (frame.height - size.height * scale) / 2, scale, true);
  }

  pan(dx, dy) {
    this.place(this.x + dx, this.y + dy, this.scale);
  }

  /** Zoom about a point of the frame. */
  zoom(factor, x = this.frame.width / 2, y = this.frame.height / 2) {
    const scale = Math.min(Math.max(this.scale * factor, 0.02), 5);
    const growth = scale / this.scale;
    this.place(x - (x - this.x) * growth, y - (y - this.y) * growth, scale);
  }

  /** Make a box readable, moving only if it is not. */
  reveal(box) {
    const { frame } = this;
    const left = this.x + box.x * this.scale;
    const top = this.y + box.y * this.scale;
    const fitsAcross = left >= 0 && left + box.width * this.scale <= frame.width;
    const fitsDown = top >= 0 && top + box.height * this.scale <= frame.height;
    if (this.scale >= this.readable && fitsAcross && fitsDown) return;
    const scale = Math.max(this.scale, 0.9);
    const x = frame.width / 2 - (box.x + box.width / 2) * scale;
    this.place(x, frame.height / 2 - (box.y + box.height / 2) * scale, scale);
  }

  inFrame(event) {
    return [event.clientX - this.frame.left, event.clientY - this.frame.top];
  }

  inWorld(event) {
    const [x, y] = this.inFrame(event);
    return [(x - this.x) / this.scale, (y - this.y) / this.scale];
  }
}
