import { element } from "./format.js";
import { data } from "./lookup.js";
import { PAYOFFS } from "./settings.js";

// The best rule, for an engineer: as the policy's JSON, and as the Python that makes it.

const KEEP_FILE_MS = 60_000; // a browser may ask where to save it first

const pythonFloat = (value) => (/^-?\d+$/.test(String(value)) ? `${value}.0` : String(value));

function payoffCall(payoff) {
  return `Payoff(${PAYOFFS.map((name) => `${name}=${pythonFloat(payoff[name])}`).join(", ")})`;
}

export function pythonCall({ payoff, prevalence }) {
  const given = [prevalence === null ? "posterior" : `posterior.at_prevalence(${prevalence})`];
  const lines = ["import bayesroc as br", "", `payoff = br.${payoffCall(payoff)}`];
  given.push("payoff");
  if (data.limitCalls.length) {
    lines.push("limits = [", ...data.limitCalls.map((call) => `    ${call},`), "]");
    given.push("limits");
  }
  const joint = data.policy.settings.joint_probability;
  if (joint) given.push(`joint_probability=${joint}`);
  given.push(`ci_prob=${data.ciProb}`);
  lines.push("# posterior is the fit that this page was made from.");
  lines.push(`decision = br.decide(${given.join(", ")})`, "policy = decision.policy");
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
