import { byId, count, element, exactly, number, parseNumber, rangeWords } from "./format.js";
import { data, isThin, labels, lastIndex, monthly } from "./lookup.js";
import { outcomesAt } from "./outcomes.js";

// The answers in plain words.

const NARROW_RANGE = 1.2; // of costs, from the least to the most, which one number can stand for
const SURE = `${exactly(100 * data.ciProb)}%`;

const say = (id, ...parts) => byId(id).replaceChildren(...parts);
const bold = (text) => element("strong", text);
const quoted = (label) => (Number.isNaN(parseNumber(label)) ? `“${label}”` : label);
const isTrivial = (index) => index === 0 || index === lastIndex;

export const listItems = (id, texts) => say(id, ...texts.map((text) => element("li", text)));

function intervalParts({ interval: { loose, strict }, shortage }) {
  const sure = shortage ? "The data can’t confirm it, but the model is" : "We can be";
  if (loose === strict) return [`${sure} ${SURE} sure that this is the ideal.`];
  const [low, high] = data.scale.sign > 0 ? [loose, strict] : [strict, loose];
  const lead = `${shortage ? "" : "More test data could move it. "}${sure} ${SURE} sure`;
  return [`${lead} that the ideal is from `, bold(quoted(low)), " to ", bold(quoted(high)), "."];
}

function effectParts(answer) {
  if (isTrivial(answer.best.index)) {
    const within = answer.view.met.length ? " within the limits" : "";
    return [`At these settings, no threshold${within} is expected to beat ignoring the score.`];
  }
  const { tp, fn, fp } = outcomesAt(answer, answer.best.index);
  return [
    `In ${exactly(answer.settings.cases)} cases a month, expect it to catch about `,
    bold(count(tp.cases)),
    " positives, miss ",
    bold(count(fn.cases)),
    " and raise ",
    bold(count(fp.cases)),
    " false alarms.",
  ];
}

function sayBest(answer) {
  const { index, label, threshold } = answer.best;
  byId("rule-words").hidden = isTrivial(index);
  byId("best-threshold").dataset.value = threshold;
  say("best-threshold", label);
  say("best-interval", ...intervalParts(answer));
  say("best-effect", ...effectParts(answer));
}

function cautionsOf({ settings, view, best, shortage, allowed }) {
  const cautions = [];
  const isHeld = allowed[best.index - 1] === false || allowed[best.index + 1] === false;
  if (shortage) {
    const cause = `the test set has too few ${shortage} to weigh such costs`;
    cautions.push(`These settings are beyond what the data can tell: ${cause}.`);
  } else if (isThin(best.index) && !isHeld) {
    const cause = "nearly all the test cases round this threshold are of one kind";
    cautions.push(`These settings are at the edge of what the data can tell: ${cause}.`);
  }
  if (data.hasUncertainCosts && !settings.isAnalysts) {
    cautions.push("The analyst’s costs were uncertain. The interval now takes yours as exact.");
  }
  return [...cautions, ...view.warnings];
}

function sayCautions(answer) {
  const cautions = cautionsOf(answer);
  listItems("caution-list", cautions);
  byId("cautions").hidden = !cautions.length;
}

/** What the reader's threshold costs against the best, to follow its name. */
function lossWords(answer) {
  const { own, best } = answer;
  if (own.index === best.index && !own.isWide) {
    return own.edges[0] === own.edges[1] ? "is the best" : "is as good as the best";
  }
  const [least, most] = own.losses;
  const sums = (...ends) => [...new Set(ends.map((end) => monthly(answer, end, 2)))].join(" to ");
  if (least >= 0) return `costs about ${sums(least, most)} a month more than the best`;
  if (most <= 0) return `saves about ${sums(-most, -least)} a month against the best`;
  return `saves up to ${sums(-least)} or costs up to ${sums(most)} a month`;
}

const breaksLimit = (own) => own.met.includes(false);

function headlineWords(answer) {
  const { own } = answer;
  if (!breaksLimit(own)) return lossWords(answer);
  return own.likelyBroken.includes(true) ? "very likely breaks a limit" : "may break a limit";
}

function verdictWords(answer) {
  const { own, best, interval } = answer;
  if (breaksLimit(own)) {
    return `So no costs justify it. Limits aside, it ${lossWords(answer)}.`;
  }
  if (own.index === best.index && !own.isWide) return "";
  const [looser, stricter] = own.isBeyond ? [own.index, own.index] : own.edges;
  if (looser >= interval.first && stricter <= interval.last) {
    return "Still, the test data can’t rule out that yours is the ideal.";
  }
  if (stricter < interval.first) return "It flags too many cases.";
  return looser > interval.last ? "It flags too few cases." : "";
}

function justifyingParts({ own, miss }) {
  const [low, high] = own.bestFor;
  if (breaksLimit(own)) return [];
  if (high === 0 || low === Infinity) return ["No costs would make it the best."];
  const costs = high < NARROW_RANGE * low ? `about ${number(Math.sqrt(low * high), 2)}` : "";
  const [least, most] = own.plausibleFor;
  const allowedFor = rangeWords([Math.min(least, low), Math.max(most, high)]);
  const doubt = isThin(own.index)
    ? "Few test cases of one kind lie near it, so this is rough."
    : `With limited test data, that cost could be ${allowedFor}.`;
  const yours = ` (you have ${number(miss, 6)}). ${doubt}`;
  return ["It is the best if a miss costs ", bold(costs || rangeWords(own.bestFor)), yours];
}

function placeWords({ edges, index, isWide, isBeyond }) {
  if (edges[0] === edges[1]) return "";
  if (isBeyond) return `It is beyond all the test scores, so it counts as “${labels[index]}”.`;
  if (!isWide) return `These costs are for ${labels[index]}, the nearest threshold on this page.`;
  const between = `${labels[edges[0]]} and ${labels[edges[1]]}`;
  return `This page has no figures between ${between}, so these are for those two.`;
}

function sayOwn(answer) {
  const { own } = answer;
  const invitation = "Type or slide a threshold of your own, to see what it would cost a month.";
  say("own-cost", own ? `${quoted(own.text)} ${headlineWords(answer)}` : "");
  say("own-verdict", own ? verdictWords(answer) : invitation);
  say("own-costs", ...(own ? justifyingParts(answer) : []));
  say("own-note", own ? placeWords(own) : "");
}

function saySafeRanges(answer) {
  const { miss, alarm, tolerated } = answer.safe;
  const within = (error, range) =>
    range[0] <= 0 && range[1] === Infinity
      ? [bold("whatever"), ` ${error} costs`]
      : [`while ${error} costs `, bold(rangeWords(range))];
  const ranges = [...within("a miss", miss), ", or ", ...within("a false alarm", alarm)];
  say(
    "safe-range",
    "The choice hardly matters ",
    ...ranges,
    `: ${quoted(answer.best.label)} will do.`,
  );
  const share = `${exactly(100 * data.toleratedShare)}% of what the score is worth`;
  const loss = `another threshold would save at most ${monthly(answer, tolerated, 2)} a month: ${share}`;
  const then = tolerated > 0 ? loss : "no other threshold would do better";
  say("safe-note", `Move one cost within its green band, and ${then}.`);
}

function sayLimits(answer) {
  const { view, own, gains, best } = answer;
  if (!view.met.length) return;
  for (const limit of view.met.keys()) {
    const verdict = byId(`limit-${limit}`);
    verdict.hidden = !own;
    verdict.dataset.met = own?.met[limit];
    const unmet = own?.likelyBroken[limit] ? "very likely broken" : "not shown to hold";
    verdict.textContent = `Yours: ${own?.met[limit] ? "holds" : unmet}`;
  }
  const binds = gains.some((gain, at) => !answer.allowed[at] && gain > gains[best.index]);
  const note = binds
    ? "The limits set the best threshold: without them, another would cost less."
    : "At these settings, the limits don’t change the best threshold.";
  say("limits-note", note);
}

export function sayAnswer(answer) {
  sayBest(answer);
  sayCautions(answer);
  sayOwn(answer);
  saySafeRanges(answer);
  sayLimits(answer);
}

/** One line, for a phone's bar and for screen readers. */
export function glanceWords(answer) {
  const { own, best, shortage } = answer;
  const warned = cautionsOf(answer).length ? " (see “Take care”)" : "";
  const caveat = shortage ? " (beyond what the data can tell)" : warned;
  return `Best: ${best.label}${caveat}.${own ? ` Yours ${headlineWords(answer)}.` : ""}`;
}
