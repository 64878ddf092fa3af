import { element } from "./format.js";
import { data } from "./lookup.js";
import { PAYOFFS } from "./settings.js";

// The best rule, for an engineer: as the policy's JSON, and as the Python that makes it.

const KEEP_FILE_MS = 60_000; // a browser may ask where to save it first

const pythonFloat = (value) => (/^-?\d+$/.test(String(value)) ? `${value}.0` : String(value));

function payoffCall(payoff) {
  return `Payoff(${PAYOFFS.map((name) => `${name}=${pythonFloat(payoff[name])}`).join(", ")})`;
}

/** Next to a threshold that the page leaves out, `decide` may pick that one. */
function policyLines({ settings, best }) {
  const mayDiffer = data.candidates.hasHiddenNeighbour[best.index] === "1";
  if (settings.isAnalysts || !mayDiffer) return ["policy = decision.policy"];
  return [
    "# To keep test scores private, the page leaves out some thresholds.",
    "# So decision.threshold may flag one or two test cases more or fewer.",
    `policy = replace(decision.policy, thresholds=${pythonFloat(best.threshold)})`,
  ];
}

export function pythonCall(answer) {
  const { payoff, prevalence } = answer.settings;
  const ending = policyLines(answer);
  const given = [prevalence === null ? "posterior" : `posterior.at_prevalence(${prevalence})`];
  const lines = ["import bayesroc as br", "", `payoff = br.${payoffCall(payoff)}`];
  if (ending.length > 1) lines.unshift("from dataclasses import replace");
  given.push("payoff");
  if (data.limitCalls.length) {
    lines.push("limits = [", ...data.limitCalls.map((call) => `    ${call},`), "]");
    given.push("limits");
  }
  const joint = data.policy.settings.joint_probability;
  if (joint) given.push(`joint_probability=${joint}`);
  given.push(`ci_prob=${data.ciProb}`);
  lines.push("# posterior is the fit that this page was made from.");
  lines.push(`decision = br.decide(${given.join(", ")})`, ...ending);
  return lines.join("\n");
}

/** The analyst's own policy, with the reader's threshold and settings. */
function policyJson({ settings, best }) {
  const policy = structuredClone(data.policy);
  policy.thresholds = [Number.isFinite(best.threshold) ? best.threshold : String(best.threshold)];
  policy.settings.payoff = payoffCall(settings.payoff);
  if (settings.prevalence !== null) policy.settings.prevalence = settings.prevalence;
  return `${JSON.stringify(policy, null, 2)}\n`;
}

export function download(answer) {
  const link = element("a");
  link.href = URL.createObjectURL(new Blob([policyJson(answer)], { type: "application/json" }));
  link.download = "policy.json";
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), KEEP_FILE_MS);
}
