// Pans and zooms. A point of the world shows at `x + scale * worldX` in the canvas.

const LEAST_SCALE = 0.002;
const MOST_SCALE = 3;
const READABLE_SCALE = 0.9;
const DRAG_PIXELS = 4;

class Camera {
  constructor(canvas, world) {
    Object.assign(this, {canvas, world, x: 0, y: 0, scale: 1, dragged: false, pointers: new Map()});
    canvas.addEventListener('wheel', event => this.onWheel(event), {passive: false});
    canvas.addEventListener('pointerdown', event => {
      if (event.button === 0) this.pointers.set(event.pointerId, event);
      this.dragged = false;
    });
    addEventListener('pointermove', event => this.onMove(event));
    for (const type of ['pointerup', 'pointercancel']) {
      addEventListener(type, event => this.pointers.delete(event.pointerId));
    }
  }

  get view() {
    return this.canvas.getBoundingClientRect();
  }

  onWheel(event) {
    event.preventDefault();
    const pixels = (event.deltaY || event.deltaX) * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    if (event.shiftKey) this.pan(0, -pixels);
    else this.zoom(Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)), event);
  }

  // One pointer drags, and two pinch.
  onMove(event) {
    const before = this.pointers.get(event.pointerId);
    if (!before) return;
    const distance = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    if (!this.dragged && distance(event, before) < DRAG_PIXELS) return;
    this.dragged = true;
    this.pointers.set(event.pointerId, event);
    const other = [...this.pointers.values()].find(pointer => pointer !== event);
    if (other) this.zoom(distance(event, other) / Math.max(distance(before, other), 1), other);
    else this.pan(event.clientX - before.clientX, event.clientY - before.clientY);
  }

  pan(dx, dy) {
    this.x += dx;
    this.y += dy;
    this.world.setAttribute('transform', `translate(${this.x} ${this.y}) scale(${this.scale})`);
  }

  // About the pointer, or else the middle.
  zoom(factor, pointer) {
    const {left, top, width, height} = this.view;
    const [x, y] = pointer ? [pointer.clientX - left, pointer.clientY - top] : [width / 2, height / 2];
    const scale = Math.min(Math.max(this.scale * factor, LEAST_SCALE), MOST_SCALE);
    const shift = 1 - scale / this.scale;
    this.scale = scale;
    this.pan((x - this.x) * shift, (y - this.y) * shift);
  }

  // If the item is too large for `leastScale`, its top shows.
  fit(item, leastScale = LEAST_SCALE) {
    const {width, height} = this.view;
    this.scale = Math.max(Math.min(width / item.width, height / item.height, 1.15), leastScale);
    this.x = width / 2 - this.scale * (item.left + item.width / 2);
    this.y = Math.max((height - this.scale * item.height) / 2, 0) - this.scale * item.top;
    this.pan(0, 0);
  }

  // Moves only if the top of the item is out of sight, or too small to read.
  show(item) {
    const {width, height} = this.view;
    const middle = item.left + item.width / 2;
    const [x, y] = [this.x + this.scale * middle, this.y + this.scale * item.top];
    const margin = 60;
    if (this.scale >= READABLE_SCALE && x > margin && x < width - margin && y > 0 && y < height - margin) return;
    this.scale = Math.max(this.scale, 1);
    [this.x, this.y] = [width / 2 - this.scale * middle, height / 3 - this.scale * item.top];
    this.pan(0, 0);
  }
}
