/** @import { Drawing, DrawnEdge, DrawnNode } from "./types" */
/** @import { Light } from "./lineage.js" */
import { button, fill, h, svg } from "./dom.js";
import { number } from "./format.js";
import { edgeKey } from "./lineage.js";

const ARROW = 6;
const MIN_FIT = 0.62;
const MAX_FIT = 1.1;
const LEGEND = [
  ["ran", "ran in this step"],
  ["next", "next"],
  ["visited", "earlier"],
];

/** @param {DrawnEdge} edge */
function drawEdge({ from, to, kind, points }) {
  const [x, y] = points[points.length - 1];
  let d = `M${points[0]}`;
  let turn = 180;
  if (from === to) {
    d += `C${points[1][0]} ${points[0][1] + 8} ${points[1][0]} ${y - 2} ${x + ARROW} ${y}`;
  } else {
    const down = Math.sign(y - points[0][1]);
    const path = [...points.slice(0, -1), [x, y - down * ARROW]];
    path
      .slice(1)
      .forEach(([x2, y2], i) => (d += `C${path[i][0]} ${(path[i][1] + y2) / 2} ${x2} ${(path[i][1] + y2) / 2} ${x2} ${y2}`));
    turn = 90 * down;
  }
  return svg(
    "g",
    { class: `edge ${kind}` },
    svg("title", {}, `${from} → ${to}${kind === "plain" ? "" : ` (${kind})`}`),
    svg("path", { d }),
    svg("polygon", { points: `0,0 ${-ARROW - 1},3.6 ${-ARROW - 1},-3.6`, transform: `translate(${x} ${y}) rotate(${turn})` }),
  );
}

/** @param {DrawnNode} node @param {(node: DrawnNode) => void} activate */
function drawNode(node, activate) {
  const { name, label, caption, kind, x, y, w, h: height } = node;
  const box = { x: -w / 2, y: -height / 2, width: w, height, rx: kind === "terminal" ? height / 2 : 9 };
  const interactive = kind !== "terminal" && {
    tabindex: 0,
    role: "button",
    onclick: () => activate(node),
    onkeydown: (/** @type {KeyboardEvent} */ event) => (event.key === "Enter" || event.key === " ") && activate(node),
  };
  return svg(
    "g",
    { class: `node ${kind}`, "data-node": name, transform: `translate(${x} ${y})`, ...interactive },
    svg("title", {}, kind === "graph" ? `${name}: open the subgraph` : name),
    svg("rect", { ...box, class: "stack", transform: "translate(4 4)" }),
    svg("rect", { ...box, class: "box" }),
    svg("text", { class: "title", y: caption ? -3 : 3.5 }, label),
    caption && svg("text", { class: "caption", y: 13 }, caption, kind === "graph" && " ›"),
    svg("g", { class: "badge", transform: `translate(${w / 2 - 6} ${-height / 2})` }),
  );
}

/** @param {Light["badge"]} badge */
function drawBadge(badge) {
  if (!badge || badge.count < 2) return [];
  const text = badge.done === undefined ? `×${number(badge.count)}` : `${number(badge.done)}/${number(badge.count)}`;
  const width = 6.4 * text.length + 12;
  return [svg("rect", { x: 14 - width, y: -9, width, height: 17, rx: 8.5 }), svg("text", { x: 14 - width / 2, y: 3.2 }, text)];
}

/** The drawing of a definition, whose nodes light up. */
export class GraphView {
  /** @type {Drawing | undefined} */
  #drawing;
  /** @type {Map<string, SVGGElement>} */
  #nodes = new Map();
  /** @type {Map<string, SVGGElement>} */
  #edges = new Map();
  /** @type {number | undefined} Unset while the drawing fits itself to the pane. */
  #zoom;
  #svg = svg("svg", { role: "group", "aria-label": "Graph" });
  #canvas = h("div", "canvas", this.#svg);
  crumbs = h("div", "crumbs");
  /** @type {HTMLElement} */
  element = h(
    "div",
    "graph",
    this.#canvas,
    this.crumbs,
    h("div", "legend", ...LEGEND.map(([state, text]) => h("span", { "data-state": state }, text))),
    h(
      "div",
      "zoom",
      button("−", () => this.#setZoom(this.#scale / 1.25), { class: "icon", "aria-label": "Zoom out" }),
      button("Fit", () => this.#setZoom(this.#fit)),
      button("+", () => this.#setZoom(this.#scale * 1.25), { class: "icon", "aria-label": "Zoom in" }),
    ),
  );

  /** @param {(node: DrawnNode) => void} activate */
  constructor(activate) {
    this.activate = activate;
    new ResizeObserver(() => this.#setZoom(this.#zoom)).observe(this.element);
  }

  get #fit() {
    const { width = 1, height = 1 } = this.#drawing ?? {};
    return Math.min(MAX_FIT, (this.element.clientWidth - 16) / width, (this.element.clientHeight - 48) / height);
  }

  get #scale() {
    return this.#zoom ?? Math.max(MIN_FIT, this.#fit);
  }

  /** @param {number | undefined} zoom */
  #setZoom(zoom) {
    this.#zoom = zoom && Math.min(3, zoom);
    this.#svg.style.width = `${(this.#drawing?.width ?? 0) * this.#scale}px`;
  }

  /** @param {Drawing} drawing */
  draw(drawing) {
    if (drawing === this.#drawing) return;
    this.#drawing = drawing;
    this.#edges = new Map(drawing.edges.map((edge) => [edgeKey(edge.from, edge.to), drawEdge(edge)]));
    this.#nodes = new Map(drawing.nodes.map((node) => [node.name, drawNode(node, this.activate)]));
    this.#svg.setAttribute("viewBox", `0 0 ${drawing.width} ${drawing.height}`);
    fill(this.#svg, ...this.#edges.values(), ...this.#nodes.values());
    this.#setZoom(undefined);
  }

  /** @param {{nodes: Map<string, Light>, edges: Map<string, string>}} lights @param {boolean} follow */
  light({ nodes, edges }, follow) {
    for (const [key, edge] of this.#edges) edge.dataset.state = edges.get(key) ?? "idle";
    for (const [name, node] of this.#nodes) {
      const { state = "idle", badge } = nodes.get(name) ?? {};
      node.dataset.state = state;
      node.ariaLabel = `${name}, ${state}`;
      node.classList.toggle("many", (badge?.count ?? 0) > 1);
      node.lastElementChild?.replaceChildren(...drawBadge(badge));
    }
    if (follow) this.#reveal(this.#drawing?.nodes.find(({ name }) => nodes.get(name)?.state === "ran"));
  }

  /** @param {DrawnNode | undefined} node */
  #reveal(node) {
    const { clientWidth, clientHeight } = this.#canvas;
    if (node) this.#canvas.scrollTo(node.x * this.#scale - clientWidth / 2, node.y * this.#scale - clientHeight / 2);
  }
}
