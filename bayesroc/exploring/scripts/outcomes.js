import { byId, count, element, exactly, percents } from "./format.js";
import { data, labels, marks, odds } from "./lookup.js";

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
  if (endOdds.includes(null) || right + wrong === 0) return null;
  return { share: right / (right + wrong), ends: endOdds.map((x) => 1 - 1 / (1 + x * factor)) };
}

/** At the nearest candidate that has counts; null if none has. */
export function outcomesAt({ settings, view, share }, index) {
  const mark = data.candidates.standIns[index];
  if (mark === null) return null;
  const rates = data.rates[view.rates];
  const [positives, negatives] = split(settings.cases, share);
  const [tp, fn] = ofClass(positives, rates.tpr[mark]);
  const [fp, tn] = ofClass(negatives, rates.fpr[mark]);
  const factor = view === data.fitted ? 1 : odds(share) / odds(rates.prevalence);
  const [precisionOdds, npvOdds] = [rates.precisionOdds[mark], rates.npvOdds[mark]];
  return {
    ...{ index: marks[mark], tp, fn, fp, tn },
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

/** Fills one rule's column, and says whether another threshold had to stand in for it. */
function fillColumn(answer, rule, heading, index, isExact) {
  const [head, ...cells] = byId("outcomes").querySelectorAll(`[data-rule="${rule}"]`);
  for (const cell of [head, ...cells]) cell.hidden = index === undefined;
  if (index === undefined) return false;
  const outcomes = outcomesAt(answer, index);
  const isMoved = !isExact || outcomes?.index !== index;
  const source = outcomes ? `figures for ${labels[outcomes.index]}` : "too few cases to show";
  head.replaceChildren(heading, " ", element("small", isMoved ? source : ""));
  for (const [at, row] of ROWS.entries()) {
    cells[at].replaceChildren(...cellParts(row, outcomes?.[row]));
  }
  return outcomes?.index !== index;
}

export function showOutcomes(answer) {
  const { settings, share, best, own } = answer;
  const [positives, negatives] = split(settings.cases, share).map(count);
  const classes = `about ${positives} are positive and ${negatives} negative`;
  byId("outcomes-lead").textContent = `Of ${exactly(settings.cases)} cases, ${classes}.`;
  const moved = [
    fillColumn(answer, "best", `Best: ${best.label}`, best.index, true),
    fillColumn(answer, "own", `Yours: ${own?.text}`, own?.index, own?.edges[0] === own?.edges[1]),
  ];
  byId("outcomes-note").textContent = moved.includes(true)
    ? "To keep single cases private, the page has counts only every few test cases."
    : "";
}
