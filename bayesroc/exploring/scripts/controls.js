import { byId, clamp, exactly, parseNumber, rounded } from "./format.js";
import { costsOf, data, labels, odds, stops } from "./lookup.js";
import {
  FIELDS,
  NAMES,
  PAYOFFS,
  RIVALS,
  readSettings,
  shareText,
  steppedShares,
  steppedSharesText,
} from "./settings.js";

// The boxes and sliders: what a change to one does to `typed`, and what each then shows.
// A slider has a `range`, the `text` at a position (null for the analyst's own), and the reverse.

const OPENING = costsOf({ payoff: data.payoff, prevalence: null });
const SLID_DIGITS = 2; // so that a slider gives round numbers

/** The analyst's cost is in the middle, and each end is ten times off. */
const costSlider = (opening) => ({
  range: { min: -1, max: 1, step: 0.025 },
  text: (position) => (position ? String(rounded(opening * 10 ** position, SLID_DIGITS)) : null),
  position: (cost) => Math.log10(cost / opening),
});

function roundShare(shareOdds) {
  const rarer = rounded(Math.min(shareOdds, 1) / (1 + shareOdds), SLID_DIGITS);
  return rounded(shareOdds < 1 ? rarer : 1 - rarer);
}

const freeShareSlider = () => ({
  range: { min: -1.5, max: 1.5, step: 0.025 },
  text: (position) => (position ? String(roundShare(odds(OPENING.share) * 10 ** position)) : null),
  position: (share) => Math.log10(odds(share) / odds(OPENING.share)),
});

const steppedShareSlider = (shares) => ({
  range: { min: 0, max: shares.length - 1, step: 1 },
  text: (position) => (shares[position] === OPENING.share ? null : String(shares[position])),
  position: (share) => shares.findIndex((known) => rounded(known) === rounded(share)),
});

export const SLIDERS = {
  cost_fn: costSlider(OPENING.miss),
  cost_fp: costSlider(OPENING.alarm),
  prevalence: data.steppedBy ? steppedShareSlider(steppedShares()) : freeShareSlider(),
  cases: {
    range: { min: 1, max: 8, step: 0.05 },
    text: (position) => String(rounded(10 ** position, SLID_DIGITS)),
    position: Math.log10,
  },
  threshold: {
    range: { min: 0, max: stops.length - 1, step: 1 },
    text: (position) => labels[stops[position]],
    position: (index) => stops.findIndex((stop) => stop >= index),
  },
};

/** Set one thing, and leave as they were the others that the reader can see. */
export function setTyped(typed, name, text) {
  const { payoff } = readSettings(typed).settings;
  const keep = (kept, value, ...replaced) => {
    const dropped = replaced.filter((other) => typed.delete(other));
    if (dropped.length) typed.set(kept, String(rounded(value)));
  };
  if (["cost_fn", ...PAYOFFS].includes(name)) keep("cost_fp", payoff.tn - payoff.fp, "eer");
  if (name === "tp") keep("fn", payoff.fn, "cost_fn");
  if (name === "tn") keep("fp", payoff.fp, "cost_fp");
  const rivals = RIVALS.find((group) => group.includes(name)) ?? [name];
  for (const other of typed.keys()) {
    if (rivals.includes(other) || !NAMES.includes(other)) typed.delete(other);
  }
  if (text !== null) typed.set(name, text);
  else if (name === "cost_fn" && typed.has("tp")) typed.set(name, String(OPENING.miss));
  else if (name === "cost_fp" && typed.has("tn")) typed.set(name, String(OPENING.alarm));
}

/** The box for the share of positives is in percent, but the address has a fraction. */
export function typedInBox(name) {
  const text = byId(name).value.trim();
  if (name !== "prevalence" || !text) return text;
  const bare = text.replace(/\s*%$/, "");
  const share = rounded(parseNumber(bare) / 100);
  return share > 0 && share < 1 ? String(share) : `${bare}%`;
}

function boxTexts(settings) {
  const { share, miss, alarm } = costsOf(settings);
  return {
    ...Object.fromEntries(PAYOFFS.map((name) => [name, exactly(settings.payoff[name])])),
    cost_fn: exactly(miss),
    cost_fp: exactly(alarm),
    prevalence: settings.prevalence === null ? shareText(share) : exactly(100 * share),
    cases: exactly(settings.cases),
    threshold: settings.own?.text ?? "",
  };
}

function shareHint({ prevalence }) {
  if (data.steppedBy) return `This page has answers for ${steppedSharesText()}.`;
  if (prevalence === null) return "The prevalence, as the analyst had it.";
  return "Taken as exact. Scores behave as in the test.";
}

/** The control that is in use, the `source`, is left as the reader has it. */
export function showControls(typed, settings, problems, source) {
  const texts = boxTexts(settings);
  for (const name of FIELDS) {
    const [box, problem] = [byId(name), problems.get(name)];
    const refused = problem && typed.get(name);
    const isReadShare = name === "prevalence" && settings.prevalence !== null;
    if (box !== source)
      box.value = typeof refused === "string" && !isReadShare ? refused : texts[name];
    box.setAttribute("aria-invalid", Boolean(problem));
    byId(`${name}-problem`).textContent = problem ?? "";
    const spoken = name === "prevalence" ? `${box.value}%` : box.value || "none";
    byId(`${name}-slider`)?.setAttribute("aria-valuetext", spoken);
  }
  if (PAYOFFS.some((name) => typed.has(name))) byId("payoffs").open = true;
  byId("prevalence-hint").textContent = shareHint(settings);
  byId("reset").setAttribute("aria-disabled", typed.size === 0);
}

export function showSliders(answer, source) {
  const { miss, alarm, share, settings, own, best, safe, interval } = answer;
  const index = (own ?? best).index;
  const values = {
    cost_fn: miss,
    cost_fp: alarm,
    prevalence: share,
    cases: settings.cases,
    threshold: index,
  };
  const bands = {
    cost_fn: safe.miss,
    cost_fp: safe.alarm,
    threshold: [interval.first, interval.last],
  };
  for (const [name, { range, position }] of Object.entries(SLIDERS)) {
    const place = (value) => clamp(position(value), range.min, range.max);
    const slider = byId(`${name}-slider`);
    if (slider !== source) slider.value = place(values[name]);
    for (const [side, end] of (bands[name] ?? []).entries()) {
      const travel = (place(end) - range.min) / (range.max - range.min);
      byId(`${name}-band`).style.setProperty(side ? "--to" : "--from", travel);
    }
  }
}
