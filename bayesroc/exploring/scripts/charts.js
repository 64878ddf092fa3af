import { byId, clamp, number, rounded } from "./format.js";
import { data, labels, lastIndex, locate, stops, thresholds } from "./lookup.js";

// The two charts, in SVG at the size that they have on the screen.

const MARGIN = { left: 56, right: 14, top: 16, bottom: 42 };
const LETTER_WIDTH = 7; // pixels, about
const LABEL_GAP = 14;
const DEPTH = 2.5; // how far under the best the utility chart goes, in what is at stake
const DOT = "M-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0";
const DIAMOND = "M-8 0 0-8 8 0 0 8Z";
const TICK_SLOTS = 8;
const MOST_TICK_DIGITS = 12;
const ROC_WIDTHS = [0.002, 0.02, 0.2]; // to which the chart zooms, if few negatives are flagged
const ROC_TICKS = [0, 0.25, 0.5, 0.75, 1];

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const caption = (x, y, words, anchor = "middle", more = {}) =>
  shape("text", { x, y, "text-anchor": anchor, ...more }, words);

/** A chart's frame. Positions are shares of its width and height, from the lower left. */
class Frame {
  constructor(id) {
    this.svg = byId(id);
    this.width = Math.max(this.svg.clientWidth - MARGIN.left - MARGIN.right, 1);
    this.height = Math.max(this.svg.clientHeight - MARGIN.top - MARGIN.bottom, 1);
    this.inside = []; // clipped to the frame
    this.under = [];
    this.over = [];
  }

  pixels([x, y]) {
    return [x * this.width, (1 - y) * this.height];
  }

  /** Through the points; a null breaks the line. */
  line(points, kind) {
    const steps = points.map((point, at) => {
      if (!point) return "";
      const [x, y] = this.pixels([point[0], Math.max(point[1], -100)]);
      return `${points[at - 1] ? "L" : "M"}${x.toFixed(1)} ${y.toFixed(1)}`;
    });
    this.inside.push(shape("path", { class: kind, d: steps.join("") }));
  }

  yTick(share, words) {
    const y = this.pixels([0, share])[1];
    this.under.push(shape("line", { class: "grid", x2: this.width, y1: y, y2: y }));
    this.under.push(caption(-6, y + 4, words, "end"));
  }

  xTick(share, words) {
    const x = share * this.width;
    this.under.push(shape("line", { class: "grid", x1: x, x2: x, y2: this.height + 4 }));
    this.under.push(caption(x, this.height + 17, words, share === 1 ? "end" : "middle"));
  }

  xTitle(words) {
    this.under.push(caption(this.width / 2, this.height + 36, words));
  }

  curve(points, { allowed, view }) {
    if (view.met.length) this.line(points, "barred");
    this.line(
      points.map((point, at) => (allowed[at] ? point : null)),
      "curve",
    );
  }

  /** The best is a dot with its name above. The reader's own is a diamond, named at `offset`. */
  rules(points, { best, own }, offset) {
    if (own) this.mark(points[own.index], "own", "Yours", offset, DIAMOND);
    this.mark(points[best.index], "best", "Best", [0, -11], DOT);
  }

  mark(point, rule, name, [across, down], outline) {
    const [x, y] = this.pixels(point);
    const kind = { class: "point", "data-rule": rule };
    const nameAt = [clamp(x + across, 18, this.width - 10), clamp(y + down, -3, this.height - 4)];
    this.over.push(shape("path", { ...kind, d: outline, transform: `translate(${x} ${y})` }));
    this.over.push(caption(...nameAt, name, "middle", kind));
  }

  /** Gives back a function from a pointer's event to the nearest stop, by this `distance`. */
  show(points, distance) {
    const clipped = shape("svg", { width: this.width, height: this.height }, ...this.inside);
    const transform = `translate(${MARGIN.left} ${MARGIN.top})`;
    this.svg.replaceChildren(
      shape("g", { transform, "aria-hidden": true }, ...this.under, clipped, ...this.over),
    );
    return ({ clientX, clientY }) => {
      const { left, top } = this.svg.getBoundingClientRect();
      const distances = stops.map((index) => {
        const [x, y] = this.pixels(points[index]);
        return distance(clientX - left - MARGIN.left - x, clientY - top - MARGIN.top - y);
      });
      return stops[distances.indexOf(Math.min(...distances))];
    };
  }
}

function roundTicks(low, high) {
  const rough = (high - low) / 5;
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((multiple) => unit * multiple >= rough);
  const first = Math.ceil(low / step);
  const length = clamp(Math.floor(high / step) - first + 1, 0, 6);
  const digits = Math.ceil(Math.log10(Math.max(-low, high) / step)) + 1;
  return Array.from({ length }, (_, at) => (first + at) * step).map((value) => ({
    value,
    words: number(value, clamp(digits, 1, 15), Math.abs(value) < 1 ? "standard" : "compact"),
  }));
}

/** The gains that are in view. A far worse end of the curve would flatten the part that matters. */
function gainRange({ gains, best, own, interval }) {
  const top = Math.max(...gains);
  const atStake = top - Math.max(gains[0], gains[lastIndex]);
  const needed = [best.index, own?.index ?? best.index, interval.first, interval.last];
  const deepest = Math.min(top - DEPTH * atStake, ...needed.map((index) => gains[index]));
  const bottom = deepest < top ? Math.max(deepest, Math.min(...gains)) : Math.min(...gains);
  const spread = top - bottom || 1;
  return [bottom - 0.14 * spread, top + 0.14 * spread];
}

/** The roundest threshold from one candidate to another, with the candidate that it acts like. */
function roundestIn(first, last) {
  const middle = (first + last) >> 1;
  const digitsToTry = data.scale.levels.length || data.scale.isUnnamed ? 0 : MOST_TICK_DIGITS;
  for (let digits = 1; digits <= digitsToTry; digits++) {
    const value = rounded(thresholds[middle], digits);
    const [looser, stricter] = locate(value);
    if (looser >= first && stricter <= last) return [looser, String(value)];
  }
  return [middle, labels[middle]];
}

function thresholdTicks(frame, points) {
  const halfWidth = (words) => (words.length * LETTER_WIDTH) / 2;
  frame.xTick(0, "all");
  frame.xTick(1, "none");
  let free = halfWidth("all") + LABEL_GAP;
  for (let slot = 0; slot < TICK_SLOTS; slot++) {
    const isInSlot = ([x], at) => at > 0 && at < lastIndex && Math.floor(x * TICK_SLOTS) === slot;
    if (!points.some(isInSlot)) continue;
    const [index, words] = roundestIn(points.findIndex(isInSlot), points.findLastIndex(isInSlot));
    const [x, half] = [points[index][0] * frame.width, halfWidth(words)];
    if (x - half < free || x + half > frame.width - 2 * halfWidth("none") - LABEL_GAP) continue;
    frame.xTick(points[index][0], words);
    free = x + half + LABEL_GAP;
  }
}

function drawUtility(answer, frame) {
  const { curve, gains, baseline, interval, settings } = answer;
  const [low, high] = gainRange(answer);
  // Spaced by the cases of both classes, so that crowded scores and rare positives both show.
  const points = gains.map((gain, at) => [
    1 - (curve.tpr[at] + curve.fpr[at]) / 2,
    (gain - low) / (high - low),
  ]);
  const [x, end] = [interval.first, interval.last].map((at) => points[at][0] * frame.width);
  const stretch = { x: x - 2, width: Math.max(end - x, 0) + 4, height: frame.height };
  frame.under.push(shape("rect", { class: "stretch", ...stretch }));
  const [least, most] = [low, high].map((gain) => (baseline + gain) * settings.cases);
  for (const { value, words } of most > least ? roundTicks(least, most) : []) {
    frame.yTick((value - least) / (most - least), words);
  }
  thresholdTicks(frame, points);
  frame.xTitle("Threshold: flag all to none");
  frame.curve(points, answer);
  frame.rules(points, answer, [0, 22]);
  return frame.show(points, (across) => Math.abs(across));
}

function drawRoc(answer, frame) {
  const { curve, best, own, interval } = answer;
  const needed = Math.max(
    4 * curve.fpr[best.index],
    curve.fpr[interval.first],
    own ? curve.fpr[own.index] : 0,
  );
  const width = ROC_WIDTHS.find((zoomed) => needed > 0 && zoomed >= needed) ?? 1;
  const slope = answer.slope * width;
  const points = curve.tpr.map((tpr, at) => [curve.fpr[at] / width, tpr]);
  for (const share of ROC_TICKS) {
    frame.xTick(share, `${rounded(100 * share * width)}%`);
    frame.yTick(share, `${100 * share}%`);
  }
  frame.xTitle("Negatives flagged (false alarms)");
  const upright = { transform: "rotate(-90)" };
  frame.under.push(caption(-frame.height / 2, -44, "Positives caught", "middle", upright));
  frame.line(points.slice(interval.first, interval.last + 1), "glow");
  frame.curve(points, answer);
  const [x, y] = points[best.index];
  const reach = 2 / Math.hypot(1, slope);
  frame.line(
    [-reach, reach].map((run) => [x + run, y + run * slope]),
    "tangent",
  );
  frame.rules(points, answer, [28, 16]);
  return frame.show(points, Math.hypot);
}

/** By each chart's id, a function from a pointer's event to the candidate that it means. */
export function drawCharts(answer) {
  // Both are measured first, so that the browser lays out the page only once.
  const [utility, roc] = [new Frame("utility-chart"), new Frame("roc-chart")];
  return { "utility-chart": drawUtility(answer, utility), "roc-chart": drawRoc(answer, roc) };
}
