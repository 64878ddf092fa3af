import { exactly, number, parseNumber, rounded } from "./format.js";
import { costsOf, data, labels, locate, thresholds, viewAt } from "./lookup.js";

// From what was typed, in the boxes or in the address, to settings. `typed` maps a name in the
// address to its text, and holds only what differs from the analyst's values.

export const PAYOFFS = ["tp", "fn", "fp", "tn"];
export const FIELDS = ["cost_fn", "cost_fp", "prevalence", "cases", "threshold", ...PAYOFFS];
// Each of a group sets the same payoff.
export const RIVALS = [
  ["cost_fn", "fn"],
  ["cost_fp", "fp", "eer"],
];
export const NAMES = [...FIELDS, "eer"];

const MOST_MONEY = 1e100; // so that no sum overflows
const MOST_CASES = 1e15;
const SUBJECTS = {
  cost_fn: "The cost of a miss",
  cost_fp: "The cost of a false alarm",
  eer: "In the address, eer",
  prevalence: "The share of positives",
  cases: "The number of cases",
  threshold: "Your own threshold",
  tp: "The payoff of a catch",
  fn: "The payoff of a miss",
  fp: "The payoff of a false alarm",
  tn: "The payoff of a case left alone",
};

/** A share as its box shows it, in percent. Near 100% it needs more digits. */
export const shareText = (share) =>
  exactly(100 * (share < 0.5 ? rounded(share, 3) : 1 - rounded(1 - share, 3)));

class Reading {
  constructor(typed) {
    this.typed = typed;
    this.problems = new Map();
  }

  refuse(name, rule) {
    const text = this.typed.get(name).trim();
    const comma = /\d,\d/.test(text) ? " Write decimals with a point, as in 0.5." : "";
    const got = text ? `, not “${text}”` : "";
    this.problems.set(name, `${SUBJECTS[name]} must be ${rule}${got}.${comma}`);
  }

  /** Undefined if it was not typed, or is refused. */
  number(name, rule, isValid, parse = parseNumber) {
    if (!this.typed.has(name)) return undefined;
    const value = parse(this.typed.get(name));
    return isValid(value) ? value : this.refuse(name, rule);
  }

  cost(name) {
    return this.number(name, "a number above 0", (cost) => cost > 0 && cost < MOST_MONEY);
  }

  checkNames() {
    for (const name of this.typed.keys()) {
      if (NAMES.includes(name)) continue;
      this.problems.set(name, `The address may set ${NAMES.join(", ")}; not “${name}”.`);
    }
    for (const group of RIVALS) {
      const given = group.filter((name) => this.typed.has(name));
      if (given.length < 2) continue;
      this.problems.set(given[0], `The address may set only one of ${given.join(" and ")}.`);
    }
  }

  payoff() {
    const payoff = { ...data.payoff };
    for (const name of PAYOFFS) {
      payoff[name] = this.number(name, "a number", (x) => Math.abs(x) < MOST_MONEY) ?? payoff[name];
    }
    const [miss, eer] = [this.cost("cost_fn"), this.cost("eer")];
    if (miss) payoff.fn = rounded(payoff.tp - miss);
    const alarm = this.cost("cost_fp") ?? (eer && eer * (payoff.tp - payoff.fn));
    if (alarm) payoff.fp = rounded(payoff.tn - alarm);
    if (this.problems.size) return payoff;
    if (payoff.tp <= payoff.fn) {
      this.problems.set("fn", "A catch must be worth more than a miss. A loss is negative.");
    }
    if (payoff.tn <= payoff.fp) {
      this.problems.set("fp", "A case left alone must be worth more than a false alarm.");
    }
    return payoff;
  }

  /** Null for the analyst's own, which may be uncertain. */
  prevalence() {
    const isFromBox = /^$|%$/.test(this.typed.get("prevalence") ?? "");
    const rule = `above 0% and below 100%${isFromBox ? "" : " (in the address, 5% is 0.05)"}`;
    const parse = (text) =>
      text.endsWith("%") ? rounded(parseNumber(text.slice(0, -1)) / 100) : parseNumber(text);
    const share = this.number("prevalence", rule, (x) => x > 0 && x < 1, parse);
    if (share === undefined) return null;
    const view = viewAt(share);
    if (!view && shareText(share) === shareText(data.fitted.prevalence)) return null;
    if (!view) {
      const cause = data.steppedBy === "limits" ? "A limit" : "The model";
      const advice = `so the page has answers only for ${steppedSharesText()}`;
      this.problems.set("prevalence", `${cause} depends on the share of positives, ${advice}.`);
    } else if (!view.picks) {
      const where = `With ${shareText(share)}% positives`;
      this.problems.set("prevalence", `${where}, no threshold can be shown to meet the limits.`);
    }
    return share;
  }

  cases() {
    const isValid = (cases) => Number.isInteger(cases) && cases >= 1 && cases <= MOST_CASES;
    return this.number("cases", "a whole number from 1 to 1e15", isValid) ?? data.cases;
  }

  /** Null if there is none. */
  own() {
    const text = (this.typed.get("threshold") ?? data.inUse?.text ?? "").trim();
    if (!text) return null;
    const threshold = this.threshold(text);
    if (threshold === undefined) return null;
    const known = text === data.inUse?.text ? (data.inUse.index ?? -1) : labels.indexOf(text);
    return { text, threshold, between: known < 0 ? locate(threshold) : [known, known] };
  }

  threshold(text) {
    const { levels, sign, isUnnamed, detectionLimit: limit } = data.scale;
    const trimmed = levels.map((level) => level.trim());
    if (trimmed.includes(text)) return trimmed.indexOf(text);
    if (labels.includes(text)) return thresholds[labels.indexOf(text)];
    if (levels.length || isUnnamed) {
      return this.refuse("threshold", `one of ${(levels.length ? levels : labels).join(", ")}`);
    }
    const threshold = parseNumber(text);
    if (!Number.isFinite(threshold)) return this.refuse("threshold", "a number");
    if (limit !== null && (threshold < limit || (sign > 0 && threshold === limit))) {
      return this.refuse("threshold", `over the detection limit of ${limit}`);
    }
    return threshold;
  }

  checkSlope(settings) {
    const { slope } = costsOf(settings);
    if (this.problems.size || (slope >= data.slopes.low && slope <= data.slopes.high)) return;
    const times = number(data.slopes.high);
    const cause = `one kind of error would weigh over ${times} times as much as the other`;
    this.problems.set("", `These settings are beyond what any data can tell: ${cause}.`);
  }
}

export function steppedShares() {
  const shares = data.stated.map((view) => view.prevalence);
  return [...new Set([...shares, data.fitted.prevalence])].sort((a, b) => a - b);
}

export function steppedSharesText() {
  const texts = steppedShares().map((share) => `${shareText(share)}%`);
  return `${texts.slice(0, -1).join(", ")} and ${texts.at(-1)}`;
}

/** The settings mean nothing if there are `problems`, which map a name to a sentence. */
export function readSettings(typed) {
  const reading = new Reading(typed);
  reading.checkNames();
  const [payoff, prevalence] = [reading.payoff(), reading.prevalence()];
  const hasAnalystsCosts = PAYOFFS.every((name) => payoff[name] === data.payoff[name]);
  const isAnalysts = hasAnalystsCosts && prevalence === null;
  const settings = { payoff, prevalence, isAnalysts, cases: reading.cases(), own: reading.own() };
  reading.checkSlope(settings);
  return { settings, problems: reading.problems };
}
