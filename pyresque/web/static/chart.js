// A line chart of the series that a figure's legend names.

const MARGIN = { left: 54, right: 6, top: 8, bottom: 22 };
const ROWS = 4;
const UNITS = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"], [0.001, "ms"]];

const brief = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const exact = (value) => value.toLocaleString("en", { maximumFractionDigits: value < 10 ? 1 : 0 });

const unitFor = (seconds) => UNITS.find(([length]) => seconds >= length) ?? UNITS.at(-1);

// A local time, as fine as a chart of `span` seconds needs it.
export function clock(time, span) {
  const parts = span < 600 ? { second: "2-digit" } : span > 43200 ? { day: "numeric", month: "short" } : {};
  return new Date(time * 1000).toLocaleString(undefined, { hour: "2-digit", minute: "2-digit", ...parts });
}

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

// The runs of points that have a value for `name`. A line is not drawn across the gaps.
function stretches(points, name) {
  const found = [[]];
  for (const point of points) {
    if (Number.isFinite(point[name])) found.at(-1).push(point);
    else found.push([]);
  }
  return found.filter((stretch) => stretch.length);
}

export class Chart {
  #svg;
  #legend;
  #span;
  #ticks;
  #showsDurations;
  #points = [];
  #readsLatest = false;
  #pointer = null;

  // It covers `span` seconds up to its last point. `ticks` label the start, the middle and the end.
  constructor(figure, span, ticks) {
    this.#svg = figure.querySelector("svg");
    this.#legend = [...figure.querySelectorAll("[data-series]")].map((key) => {
      const reading = key.querySelector("b");
      return { name: key.dataset.series, reading, atRest: reading.textContent };
    });
    this.#span = span;
    this.#ticks = ticks;
    this.#showsDurations = "durations" in figure.dataset;
    new ResizeObserver(() => this.#draw()).observe(this.#svg);
    for (const name of ["pointerdown", "pointermove"]) {
      this.#svg.addEventListener(name, ({ clientX }) => this.#pointAt(clientX));
    }
    // A finger leaves as soon as it is lifted, which is when the reading is looked at.
    this.#svg.addEventListener("pointerleave", ({ pointerType }) => pointerType === "mouse" && this.#pointAt(null));
  }

  show(points, { readsLatest = false } = {}) {
    this.#points = points;
    this.#readsLatest = readsLatest;
    this.#draw();
  }

  #pointAt(clientX) {
    this.#pointer = clientX === null ? null : clientX - this.#svg.getBoundingClientRect().left;
    this.#draw();
  }

  #draw() {
    const points = this.#points;
    if (!points.length) return;
    const { width, height } = this.#svg.getBoundingClientRect();
    const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
    const most = Math.max(...points.flatMap((point) => this.#legend.map(({ name }) => point[name] ?? 0)));
    const [unit, unitName] = this.#showsDurations ? unitFor(most / 2) : [1, ""];
    const step = stepFor(most / unit);
    const x = (time) => right - ((points.at(-1).time - time) / this.#span) * (right - MARGIN.left);
    const y = (value) => bottom - (value / (step * unit * ROWS)) * (bottom - MARGIN.top);

    const shapes = [];
    for (let row = 0; row <= ROWS; row++) {
      const [level, label] = [y(row * step * unit), `${brief.format(row * step)} ${unitName}`];
      shapes.push(
        shape("line", { x1: MARGIN.left, x2: right, y1: level, y2: level }),
        shape("text", { x: MARGIN.left - 8, y: level + 4, "text-anchor": "end" }, label),
      );
    }
    shapes.push(...this.#legend.flatMap(({ name }) => this.#line(name, x, y)));

    const distance = (point) => Math.abs(x(point.time) - this.#pointer);
    const pointed = this.#pointer !== null && points.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    const ticks = pointed ? ["", clock(pointed.time, this.#span), ""] : this.#ticks;
    ["start", "middle", "end"].forEach((anchor, index) => {
      const at = MARGIN.left + ((right - MARGIN.left) * index) / 2;
      shapes.push(shape("text", { x: at, y: height - 4, "text-anchor": anchor }, ticks[index]));
    });
    if (pointed) {
      shapes.push(shape("line", { class: "cursor", x1: x(pointed.time), x2: x(pointed.time), y1: MARGIN.top, y2: bottom }));
    }
    this.#svg.replaceChildren(...shapes);
    this.#fillLegend(pointed || (this.#readsLatest && points.at(-1)));
  }

  #line(name, x, y) {
    return stretches(this.#points, name).flatMap((stretch) => {
      const [first, last] = [stretch[0], stretch.at(-1)];
      if (first === last) return shape("circle", { class: name, cx: x(last.time), cy: y(last[name]), r: 2.5 });
      const corners = stretch.map((point) => `${x(point.time)},${y(point[name])}`);
      const area = [`${x(first.time)},${y(0)}`, ...corners, `${x(last.time)},${y(0)}`];
      // A count that is still filling would look like a sudden drop, so the way to it is dashed.
      const [solid, dashed] = last.isFilling ? [corners.slice(0, -1), corners.slice(-2)] : [corners, []];
      return [
        shape("polygon", { class: name, points: area.join(" ") }),
        shape("polyline", { class: name, points: solid.join(" ") }),
        shape("polyline", { class: `${name} filling`, points: dashed.join(" ") }),
      ];
    });
  }

  #fillLegend(point) {
    for (const { name, reading, atRest } of this.#legend) {
      reading.textContent = point ? this.#inWords(point[name]) : atRest;
    }
  }

  #inWords(value) {
    if (!Number.isFinite(value)) return "–";
    const [unit, unitName] = unitFor(value);
    return this.#showsDurations ? `${exact(value / unit)} ${unitName}` : exact(value);
  }
}
