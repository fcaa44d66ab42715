// Axes and marks in an <svg>. Marks are given in the data's units, and sizes in rem. A null is a value with no place.

const rem = () => parseFloat(getComputedStyle(document.documentElement).fontSize);

/** A range that holds the values, with a margin. */
function rangeOf(values, margin = 0.06) {
  const known = values.filter((value) => value !== null);
  const [low, high] = known.length ? [Math.min(...known), Math.max(...known)] : [0, 0];
  const room = margin * (high - low) || 0.1 * Math.abs(low) || 0.5;
  return [low - room, high + room];
}

/** About `count` round numbers in a range, each with its label. */
function ticks([low, high], count, isWhole) {
  const rough = Math.max((high - low) / Math.max(count, 3), isWhole ? 1 : 0);
  const step = [1, 2, 5, 10].map((k) => k * 10 ** Math.floor(Math.log10(rough))).find((size) => size >= rough);
  const first = Math.ceil(low / step);
  const values = Array.from({ length: Math.floor(high / step) - first + 1 }, (_, k) => (first + k) * step);
  return values.map((value) => {
    const round = Number(value.toPrecision(12));
    const isLong = round !== 0 && (Math.abs(round) >= 1e6 || Math.abs(round) < 1e-3);
    return [value, (isLong ? round.toExponential() : String(round)).replace("-", "−")];
  });
}

class Chart {
  /** Clear the <svg> and draw two axes. Each has a `range`, and may have a `name`, `isWhole`, or `ticks` of its own. */
  constructor(svg, description, x, y) {
    const { width, height } = svg.getBoundingClientRect();
    const unit = rem();
    const yTicks = y.ticks ?? ticks(y.range, height / unit / 2.6, y.isWhole);
    const left = unit * ((y.name ? 1.7 : 0.6) + 0.5 * Math.max(2, ...yTicks.map(([, label]) => label.length)));
    const [right, top, bottom] = [width - 0.6 * unit, 0.5 * unit, height - unit * (x.name ? 2.5 : 1.3)];
    const scale = ([low, high], from, to) => (value) => from + ((value - low) / (high - low)) * (to - from);
    Object.assign(this, { svg, unit, left, right, x: scale(x.range, left, right), y: scale(y.range, bottom, top) });
    svg.replaceChildren();
    svg.setAttribute("class", "chart");
    svg.setAttribute("aria-label", description);

    for (const [value, label] of yTicks) {
      this.line("grid", x.range.map((end) => [end, value]));
      this.add("text", "axis", { x: left - 0.35 * unit, y: this.y(value) + 0.28 * unit, "text-anchor": "end" }, label);
    }
    for (const [value, label] of x.ticks ?? ticks(x.range, width / unit / 4.5, x.isWhole)) {
      this.add("path", "axis grid", { d: `M${this.x(value)} ${bottom}v${0.3 * unit}` });
      this.add("text", "axis", { x: this.x(value), y: bottom + 1.1 * unit, "text-anchor": "middle" }, label);
    }
    this.add("path", "axis history", { d: `M${left} ${bottom}H${right}` });
    this.add("text", "", { x: (left + right) / 2, y: height - 0.25 * unit, "text-anchor": "middle" }, x.name);
    const upright = `translate(${0.8 * unit} ${(top + bottom) / 2}) rotate(-90)`;
    this.add("text", "", { transform: upright, "text-anchor": "middle" }, y.name);
    // An inner <svg> cuts off whatever lies beyond the axes.
    const box = { x: left, y: 0, width: width - left, height: Math.max(bottom + 0.4 * unit, 0) };
    this.svg = this.add("svg", "", { ...box, viewBox: Object.values(box).join(" ") });
  }

  add(tag, role, attributes, text = "") {
    const element = this.svg.appendChild(document.createElementNS(this.svg.namespaceURI, tag));
    for (const [name, value] of Object.entries({ class: role, ...attributes })) element.setAttribute(name, value);
    element.textContent = text;
    return element;
  }

  /** The place of a point in pixels, held within what a browser can draw. */
  at([x, y]) {
    return [this.x(x), this.y(y)].map((pixels) => Math.max(-1e5, Math.min(pixels, 1e5)));
  }

  line(role, ...pieces) {
    const known = pieces.map((points) => points.filter((point) => !point.includes(null))).filter((points) => points.length);
    return this.add("path", role, { d: known.map((points) => `M${points.map((point) => this.at(point)).join("L")}`).join("") });
  }

  dot(role, point, radius) {
    const [cx, cy] = this.at(point);
    if (!point.includes(null)) this.add("circle", role, { cx, cy, r: radius * this.unit });
  }

  cross(role, point, radius) {
    const r = radius * this.unit;
    const d = `M${this.at(point)}m${-r} ${-r}l${2 * r} ${2 * r}m0 ${-2 * r}l${-2 * r} ${2 * r}`;
    if (!point.includes(null)) this.add("path", role, { d });
  }

  /** Words above a point, moved along if they would leave the chart. */
  label(role, point, text) {
    const [x, y] = this.at(point);
    const element = this.add("text", role, { y: y - 0.35 * this.unit, "text-anchor": "middle" }, text);
    const half = element.getComputedTextLength() / 2 + 2;
    element.setAttribute("x", Math.max(this.left + half, Math.min(x, this.right - half)));
  }
}
