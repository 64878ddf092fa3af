import { byId, count, element, exactly, percents } from "./format.js";
import { countUpTo, data, labels, marks, odds } from "./lookup.js";

// The four outcomes in natural frequencies, with their conditional probabilities.

const CLASS_OF = { tp: "positives", fn: "positives", fp: "negatives", tn: "negatives" };
const ROWS = [...Object.keys(CLASS_OF), "precision", "npv"];

/** Two parts of a total. They are whole and add up, unless one is under a single case. */
function split(total, share) {
  const parts = [total * share, total * (1 - share)];
  if (Math.min(...parts) < 1) return parts;
  return [Math.round(parts[0]), Math.round(total) - Math.round(parts[0])];
}

function ofClass(total, [share, low, high]) {
  const [flagged, unflagged] = split(total, share);
  return [
    { cases: flagged, share, ends: [low, high] },
    { cases: unflagged, share: 1 - share, ends: [1 - high, 1 - low] },
  ];
}

/** Null where it is undefined, as precision is when nobody is flagged. */
function predictive(right, wrong, endOdds, factor) {
  if (right + wrong === 0) return null;
  return { share: right / (right + wrong), ends: endOdds.map((x) => 1 - 1 / (1 + x * factor)) };
}

/** The marks that a candidate lies between: the same one twice, if it has counts of its own. */
function marksAround(index) {
  const looser = countUpTo(marks, index) - 1;
  return [looser, marks[looser] === index ? looser : looser + 1];
}

/** The interval that holds two others. An undefined end could be anything. */
function spanning(one, other) {
  const lows = [one, other].map(([low]) => low ?? 0);
  const highs = [one, other].map(([, high]) => high ?? Infinity);
  return [Math.min(...lows), Math.max(...highs)];
}

/** A rate and its interval. The fitted curve shares out the cases between two marks. */
function rateAt(byMark, curve, index) {
  const around = marksAround(index);
  const [[start, ...startEnds], [stop, ...stopEnds]] = around.map((mark) => byMark[mark]);
  const [top, bottom] = around.map((mark) => curve[marks[mark]]);
  const way = top > bottom ? (top - curve[index]) / (top - bottom) : 0;
  return [start + way * (stop - start), ...spanning(startEnds, stopEnds)];
}

export function outcomesAt({ settings, view, curve, share }, index) {
  const rates = data.rates[view.rates];
  const [positives, negatives] = split(settings.cases, share);
  const [tp, fn] = ofClass(positives, rateAt(rates.tpr, curve.tpr, index));
  const [fp, tn] = ofClass(negatives, rateAt(rates.fpr, curve.fpr, index));
  const factor = view === data.fitted ? 1 : odds(share) / odds(rates.prevalence);
  const oddsAt = (byMark) => spanning(...marksAround(index).map((mark) => byMark[mark]));
  const [precisionOdds, npvOdds] = [oddsAt(rates.precisionOdds), oddsAt(rates.npvOdds)];
  return {
    ...{ tp, fn, fp, tn },
    precision: predictive(share * tp.share, (1 - share) * fp.share, precisionOdds, factor),
    npv: predictive((1 - share) * tn.share, share * fn.share, npvOdds, 1 / factor),
  };
}

function cellParts(row, outcome) {
  if (!outcome) return ["–"];
  const [share, low, high] = percents(outcome.share, outcome.ends);
  const ends = element("span", low === high ? "" : `(${low} to ${high})`);
  ends.className = "ends";
  const bar = element("span");
  bar.className = "bar";
  bar.style.setProperty("--share", `${100 * outcome.share}%`);
  if (!(row in CLASS_OF)) return [share, bar, " ", element("small", ends)];
  const detail = element("small", `${share} of ${CLASS_OF[row]} `, ends);
  return [count(outcome.cases), bar, " ", detail];
}

/** Fills one rule's column, and says whether it is an estimate from the marks on either side. */
function fillColumn(answer, rule, heading, index, isExact) {
  const [head, ...cells] = byId("outcomes").querySelectorAll(`[data-rule="${rule}"]`);
  for (const cell of [head, ...cells]) cell.hidden = index === undefined;
  if (index === undefined) return false;
  const isEstimate = !marks.includes(index);
  const notes = [!isExact && `figures for ${labels[index]}`, isEstimate && "estimated"];
  head.replaceChildren(heading, " ", element("small", notes.filter(Boolean).join(", ")));
  const outcomes = outcomesAt(answer, index);
  for (const [at, row] of ROWS.entries()) {
    cells[at].replaceChildren(...cellParts(row, outcomes[row]));
  }
  return isEstimate;
}

export function showOutcomes(answer) {
  const { settings, share, best, own } = answer;
  const [positives, negatives] = split(settings.cases, share).map(count);
  const classes = `about ${positives} are positive and ${negatives} negative`;
  byId("outcomes-lead").textContent = `Of ${exactly(settings.cases)} cases, ${classes}.`;
  const estimates = [
    fillColumn(answer, "best", `Best: ${best.label}`, best.index, true),
    fillColumn(answer, "own", `Yours: ${own?.text}`, own?.index, own?.edges[0] === own?.edges[1]),
  ];
  byId("outcomes-note").textContent = estimates.includes(true)
    ? "To keep single test cases private, an estimated column rests on the counts on either side."
    : "";
}
