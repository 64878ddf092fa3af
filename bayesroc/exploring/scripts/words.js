import { byId, count, element, exactly, number, parseNumber, rangeWords } from "./format.js";
import { areFarApart, data, isThin, labels, lastIndex, monthly } from "./lookup.js";
import { outcomesAt } from "./outcomes.js";

// The answers in plain words.

const NARROW_RANGE = 1.2; // of costs, from the least to the most, which one number can stand for
const SURE = `${exactly(100 * data.ciProb)}%`;

const say = (id, ...parts) => byId(id).replaceChildren(...parts);
const bold = (text) => element("strong", text);
const quoted = (label) => (Number.isNaN(parseNumber(label)) ? `“${label}”` : label);
const isTrivial = (index) => index === 0 || index === lastIndex;

export const listItems = (id, texts) => say(id, ...texts.map((text) => element("li", text)));

function intervalParts({ loose, strict }) {
  if (loose === strict) return [`We can be ${SURE} sure that this is the ideal.`];
  const [low, high] = data.scale.sign > 0 ? [loose, strict] : [strict, loose];
  const lead = `With limited test data, we can be ${SURE} sure that the ideal is from `;
  return [lead, bold(quoted(low)), " to ", bold(quoted(high)), "."];
}

function effectParts(answer) {
  if (isTrivial(answer.best.index)) {
    const within = answer.view.met.length ? " within the limits" : "";
    return [`At these settings, no threshold${within} is expected to beat ignoring the score.`];
  }
  const outcomes = outcomesAt(answer, answer.best.index);
  if (!outcomes) return [];
  const { index, tp, fn, fp } = outcomes;
  const rule = areFarApart(answer.curve, index, answer.best.index)
    ? `${quoted(labels[index])}, the nearest threshold with figures,`
    : "it";
  return [
    `In ${exactly(answer.settings.cases)} cases a month, expect ${rule} to catch about `,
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
  say("best-interval", ...intervalParts(answer.interval));
  say("best-effect", ...effectParts(answer));
}

function sayCautions({ settings, view, best, shortage, allowed }) {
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
  listItems("caution-list", [...cautions, ...view.warnings]);
  byId("cautions").hidden = !cautions.length && !view.warnings.length;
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
  return breaksLimit(answer.own) ? "may break a limit" : lossWords(answer);
}

function verdictWords(answer) {
  const { own, best, interval } = answer;
  if (breaksLimit(own)) {
    return `So no costs justify it. Limits aside, it ${lossWords(answer)}.`;
  }
  if (own.index === best.index && !own.isWide) return "";
  if (own.edges[0] >= interval.first && own.edges[1] <= interval.last) {
    return "That is within the doubt: yours could be the ideal.";
  }
  if (own.edges[1] < interval.first) return "It flags too many cases.";
  return own.edges[0] > interval.last ? "It flags too few cases." : "";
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
    : `Allowing for the doubt in the data: ${allowedFor}.`;
  const yours = `, where you have ${number(miss, 6)}. ${doubt}`;
  return ["It would suit a miss that costs ", bold(costs || rangeWords(own.bestFor)), yours];
}

function placeWords({ edges, index, isWide }) {
  if (edges[0] === edges[1]) return "";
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
    verdict.textContent = own?.met[limit] ? "Yours: holds" : "Yours: not shown to hold";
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
  const beyond = shortage ? " (beyond what the data can tell)" : "";
  return `Best: ${best.label}${beyond}.${own ? ` Yours ${headlineWords(answer)}.` : ""}`;
}
