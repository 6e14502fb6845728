// A line chart of the series that a figure's legend names.

export const WINDOW = 120; // seconds

const MARGIN = { left: 40, right: 6, top: 8, bottom: 22 };
const ROWS = 4;
const TICKS = [[120, "2 min ago", "start"], [60, "1 min ago", "middle"], [0, "now", "end"]];

const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const exact = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });

function shape(name, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.textContent = text;
  return element;
}

// The smallest round step whose rows reach `most`.
function stepFor(most) {
  const least = Math.max(most / ROWS, 1);
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 3, 5, 10].map((factor) => factor * power).find((step) => step >= least);
}

export class Chart {
  #svg;
  #keys;
  #points = [];
  #pointer = null;

  constructor(figure) {
    this.#svg = figure.querySelector("svg");
    this.#keys = [...figure.querySelectorAll("[data-series]")];
    new ResizeObserver(() => this.#draw()).observe(this.#svg);
    this.#svg.addEventListener("pointermove", ({ clientX }) => this.#pointAt(clientX));
    this.#svg.addEventListener("pointerleave", () => this.#pointAt(null));
  }

  show(points) {
    this.#points = points.filter((point) => this.#names.every((name) => point[name] !== undefined));
    this.#draw();
  }

  get #names() {
    return this.#keys.map((key) => key.dataset.series);
  }

  #pointAt(clientX) {
    this.#pointer = clientX === null ? null : clientX - this.#svg.getBoundingClientRect().left;
    this.#draw();
  }

  #draw() {
    const { width, height } = this.#svg.getBoundingClientRect();
    const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
    const points = this.#points;
    const now = points.at(-1)?.time ?? 0;
    const step = stepFor(Math.max(...points.flatMap((point) => this.#names.map((name) => point[name]))));
    const x = (time) => right - ((now - time) / WINDOW) * (right - MARGIN.left);
    const y = (value) => bottom - (value / (step * ROWS)) * (bottom - MARGIN.top);

    const shapes = TICKS.map(([ago, label, anchor]) =>
      shape("text", { x: x(now - ago), y: height - 4, "text-anchor": anchor }, label),
    );
    for (let value = 0; value <= step * ROWS; value += step) {
      shapes.push(
        shape("line", { x1: MARGIN.left, x2: right, y1: y(value), y2: y(value) }),
        shape("text", { x: MARGIN.left - 8, y: y(value) + 4, "text-anchor": "end" }, brief.format(value)),
      );
    }
    if (points.length) shapes.push(...this.#series(x, y));
    this.#svg.replaceChildren(...shapes);
  }

  // The legend gives the values under the pointer, or else the latest.
  #series(x, y) {
    const points = this.#points;
    const distance = (point) => Math.abs(x(point.time) - (this.#pointer ?? Infinity));
    const read = points.reduce((best, point) => (distance(point) <= distance(best) ? point : best));
    const at = x(read.time);

    const shapes = this.#keys.flatMap((key) => {
      const name = key.dataset.series;
      key.querySelector("b").textContent = exact(read[name]);
      const line = points.map((point) => `${x(point.time)},${y(point[name])}`).join(" ");
      const area = `${x(points[0].time)},${y(0)} ${line} ${x(points.at(-1).time)},${y(0)}`;
      return [
        shape("polygon", { class: name, points: area }),
        shape("polyline", { class: name, points: line }),
        shape("circle", { class: name, cx: at, cy: y(read[name]), r: 3 }),
      ];
    });
    if (this.#pointer === null) return shapes;
    return [shape("line", { class: "cursor", x1: at, x2: at, y1: MARGIN.top, y2: y(0) }), ...shapes];
  }
}
