import { fill, h } from "./dom.js";

const SPARE_ROWS = 6;
// Browsers cap an element's height. A longer list scrolls faster than its scroll bar moves.
const MAX_HEIGHT = 8e6;

/** A list of rows of one height, of which only those in view exist. */
export class VirtualList {
  #count = 0;
  #rows = h("div", { role: "presentation" });
  #whole = h("div", { class: "virtual", role: "presentation" }, this.#rows);

  /**
   * @param {HTMLElement} viewport
   * @param {number} rowHeight
   * @param {(index: number) => HTMLElement} makeRow
   */
  constructor(viewport, rowHeight, makeRow) {
    this.viewport = viewport;
    this.rowHeight = rowHeight;
    this.makeRow = makeRow;
    viewport.append(this.#whole);
    viewport.addEventListener("scroll", () => this.draw());
    new ResizeObserver(() => this.draw()).observe(viewport);
  }

  /** @param {number} count */
  resize(count) {
    this.#count = count;
    this.#whole.style.height = `${Math.min(count * this.rowHeight, MAX_HEIGHT)}px`;
  }

  get #speed() {
    const height = this.viewport.clientHeight;
    return Math.max(1, (this.#count * this.rowHeight - height) / (MAX_HEIGHT - height));
  }

  /** @param {number} index */
  reveal(index) {
    const { viewport, rowHeight } = this;
    const [least, most] = [(index + 2) * rowHeight - viewport.clientHeight, (index - 1) * rowHeight];
    viewport.scrollTop = Math.min(Math.max(viewport.scrollTop * this.#speed, least), most) / this.#speed;
  }

  draw() {
    const { viewport, rowHeight } = this;
    const top = viewport.scrollTop * this.#speed;
    const first = Math.max(0, Math.floor(top / rowHeight) - SPARE_ROWS);
    const end = Math.min(this.#count, Math.ceil((top + viewport.clientHeight) / rowHeight) + SPARE_ROWS);
    this.#rows.style.translate = `0 ${viewport.scrollTop + first * rowHeight - top}px`;
    fill(this.#rows, ...Array.from({ length: end - first }, (_, i) => this.makeRow(first + i)));
  }
}
