import { byId, number, rounded } from "./format.js";

// The answer at some settings: look-ups in the tables of tables.py, and plain arithmetic.
// A threshold is an index among the candidates, from "flag everybody" to "flag nobody".

export const data = JSON.parse(byId("data").textContent);
export const { labels, marks } = data.candidates;
export const thresholds = data.candidates.thresholds.map(Number);
export const lastIndex = thresholds.length - 1;

// What the threshold's slider and a click on a chart can reach. On a short scale, every grade.
const FEW_STOPS = 30;
export const stops = thresholds.length <= FEW_STOPS ? [...thresholds.keys()] : marks;

const cuts = thresholds.map((threshold) => data.scale.sign * threshold);
const NARROW_SHARE = 0.02; // of either class

export const odds = (share) => share / (1 - share);

/** How many of some rising values are at or under this one. */
export function countUpTo(values, value) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] <= value) low = middle + 1;
    else high = middle;
  }
  return low;
}

const stepAt = (steps, slope) => steps.answers[countUpTo(steps.breaks, slope)];

/** The slope from which the answers pass a test: 0 if all do, and Infinity if none does. */
function slopeFrom(steps, passes) {
  const step = steps.answers.findIndex(passes);
  return step < 0 ? Infinity : (steps.breaks[step - 1] ?? 0);
}

/** A prevalence of null is the analyst's own. One that has no tables gives undefined. */
export function viewAt(prevalence) {
  if (prevalence === null) return data.fitted;
  if (!data.steppedBy) return data.stated[0];
  return data.stated.find((view) => rounded(view.prevalence) === rounded(prevalence));
}

export function costsOf({ payoff, prevalence }) {
  const share = prevalence ?? data.fitted.prevalence;
  const [miss, alarm] = [payoff.tp - payoff.fn, payoff.tn - payoff.fp];
  return { share, miss, alarm, slope: alarm / miss / odds(share) };
}

/** The candidates that a threshold lies between: the same one twice, if it acts just like it. */
export function locate(threshold) {
  const cut = data.scale.sign * threshold;
  const looser = countUpTo(cuts, cut) - 1;
  if (cuts[looser] === cut) return [looser, looser];
  const tied = data.candidates.tiedScores[looser];
  if (tied === undefined) return [looser, looser + 1];
  const index = cut <= data.scale.sign * tied ? looser : looser + 1;
  return [index, index];
}

function pickOf(answer) {
  if (!Array.isArray(answer)) return pickOf([answer, thresholds[answer], labels[answer]]);
  const [index, threshold, label] = answer;
  return { index, threshold: Number(threshold), label };
}

function intervalOf(settings, view, slope, best) {
  const [first, last, loose, strict] = settings.isAnalysts
    ? data.openingInterval
    : stepAt(view.intervals, slope);
  return {
    first: Math.min(first, best.index),
    last: Math.max(last, best.index),
    loose: best.index < first ? best.label : loose,
    strict: best.index > last ? best.label : strict,
  };
}

/** The values of x above 0 at which no line `rate * x + start` is over `most`. */
function rangeUnder(lines, most) {
  let [low, high] = [0, Infinity];
  for (const [rate, start] of lines) {
    if (rate > 0) high = Math.min(high, (most - start) / rate);
    if (rate < 0) low = Math.max(low, (most - start) / rate);
  }
  return [low, high];
}

/** As `tipping_points`: how far each cost may move alone before another threshold gains much. */
function safeRanges({ curve, share, miss, alarm, gains, allowed, best }) {
  const ends = [0, lastIndex].filter((index) => allowed[index]).map((index) => gains[index]);
  const trivial = ends.length ? Math.max(...ends) : Math.min(gains[0], gains[lastIndex]);
  const tolerated = Math.max(data.toleratedShare * (gains[best.index] - trivial), 0);
  const rivals = [...allowed.keys()].filter((index) => allowed[index]);
  const changes = rivals.map((index) => ({
    caught: share * (curve.tpr[index] - curve.tpr[best.index]),
    alarms: (1 - share) * (curve.fpr[index] - curve.fpr[best.index]),
  }));
  const byMiss = changes.map(({ caught, alarms }) => [caught, -alarms * alarm]);
  const byAlarm = changes.map(({ caught, alarms }) => [-alarms, caught * miss]);
  return { tolerated, miss: rangeUnder(byMiss, tolerated), alarm: rangeUnder(byAlarm, tolerated) };
}

/** Whether too many cases lie between two candidates for one to stand in for the other. */
const areFarApart = (curve, one, other) =>
  [curve.tpr, curve.fpr].some((rate) => Math.abs(rate[one] - rate[other]) > NARROW_SHARE);

/** The trivial rule that a threshold acts like, if it is beyond all the test scores. */
function endPassed(threshold) {
  const [lowest, highest] = data.scale.bounds.map(Number);
  const cut = data.scale.sign * threshold;
  if (cut <= lowest) return 0;
  return cut > highest ? lastIndex : null;
}

function nearer(threshold, [looser, stricter]) {
  if (looser === stricter) return looser;
  if (looser === 0 || stricter === lastIndex) return looser === 0 ? stricter : looser;
  const distance = (index) => Math.abs(thresholds[index] - threshold);
  return distance(looser) <= distance(stricter) ? looser : stricter;
}

function judgeOwn({ text, threshold, between }, answer) {
  const { view, curve, share, alarm, gains, best } = answer;
  const edges = text === best.label ? [best.index, best.index] : between;
  const end = edges[0] === edges[1] ? null : endPassed(threshold);
  const index = end ?? nearer(threshold, edges);
  const isWide = end === null && areFarApart(curve, ...edges);
  const holdsAtEdges = (bits) => edges.every((at) => bits[at] === "1");
  const [first, last] = isWide ? edges : [index, index];
  // A steeper slope is a cheaper miss.
  const missBetween = (steps, starts, ends) =>
    [ends, starts].map((passes) => alarm / odds(share) / slopeFrom(steps, passes));
  return {
    text,
    index,
    edges,
    isWide,
    isBeyond: end !== null,
    losses: [first, last].map((at) => gains[best.index] - gains[at]).sort((a, b) => a - b),
    met: view.met.map(holdsAtEdges),
    likelyBroken: view.likelyBroken.map(holdsAtEdges),
    bestFor: missBetween(
      view.picks,
      (pick) => pickOf(pick).index >= first,
      (pick) => pickOf(pick).index > last,
    ),
    plausibleFor: missBetween(
      view.intervals,
      (interval) => interval[1] >= first,
      (interval) => interval[0] > last,
    ),
  };
}

/** Whether the cases round a threshold hardly show one of the classes. */
export const isThin = (index) => data.candidates.isThin[index] === "1";

export function answerAt(settings) {
  const view = viewAt(settings.prevalence);
  const curve = data.curves[view.curve];
  const { share, miss, alarm, slope } = costsOf(settings);
  const best = pickOf(stepAt(view.picks, slope));
  const answer = {
    ...{ settings, view, curve, share, miss, alarm, slope, best },
    baseline: share * settings.payoff.fn + (1 - share) * settings.payoff.tn,
    gains: curve.tpr.map((tpr, at) => share * miss * tpr - (1 - share) * alarm * curve.fpr[at]),
    allowed: thresholds.map((_, at) => view.met.every((bits) => bits[at] === "1")),
    interval: intervalOf(settings, view, slope, best),
    shortage: stepAt(view.shortages, slope),
  };
  return {
    ...answer,
    safe: safeRanges(answer),
    own: settings.own && judgeOwn(settings.own, answer),
  };
}

/** A sum per case, as one for a month. */
export const monthly = (answer, perCase, digits) => number(perCase * answer.settings.cases, digits);
