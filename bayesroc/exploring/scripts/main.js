import { drawCharts } from "./charts.js";
import { SLIDERS, setTyped, showControls, showSliders, typedInBox } from "./controls.js";
import { byId } from "./format.js";
import { answerAt, labels } from "./lookup.js";
import { showOutcomes } from "./outcomes.js";
import { download, pythonCall } from "./rule.js";
import { FIELDS, readSettings } from "./settings.js";
import { glanceWords, listItems, sayAnswer } from "./words.js";

// Ties the controls, the address and the answers together.

const PAUSE_MS = 300; // browsers limit how often the address may change, and speech needs a pause

let typed = new Map();
let shown = null; // the answer on the page
let pointedAt = {};
let pause;

function redraw(source) {
  const { settings, problems } = readSettings(typed);
  shown = problems.size ? null : answerAt(settings);
  document.body.dataset.state = shown ? "answered" : "refused";
  showControls(typed, settings, problems, source);
  listItems("problems", [...problems.values()]);
  byId("glance").textContent = shown ? glanceWords(shown) : [...problems.values()][0];
  if (!shown) {
    byId("best-threshold").textContent = "–";
    delete byId("best-threshold").dataset.value;
    return;
  }
  showSliders(shown, source);
  sayAnswer(shown);
  showOutcomes(shown);
  byId("python-call").textContent = pythonCall(shown);
  pointedAt = drawCharts(shown);
}

function settle() {
  clearTimeout(pause);
  byId("status").textContent = byId("glance").textContent;
  // A notebook's frame has no address of its own.
  if (location.protocol === "about:") return;
  const address = new URL(location.href);
  address.hash = new URLSearchParams([...typed]).toString();
  if (address.href !== location.href) history.replaceState(null, "", address);
}

function change(name, text, source) {
  setTyped(typed, name, text);
  redraw(source);
  clearTimeout(pause);
  pause = setTimeout(settle, PAUSE_MS);
}

function openAddress() {
  clearTimeout(pause);
  // A plus is a sign here, as in 1e+3, unless it stands between words.
  const query = location.hash.slice(1).replace(/(=|\de)\+(?=[\d.])/gi, "$1%2B");
  typed = new Map(new URLSearchParams(query));
  redraw();
}

for (const name of FIELDS) {
  const box = byId(name);
  box.addEventListener("input", () => change(name, typedInBox(name), box));
  box.addEventListener("change", settle);
}

for (const [name, { range, text }] of Object.entries(SLIDERS)) {
  const slider = Object.assign(byId(`${name}-slider`), range);
  slider.addEventListener("input", () => change(name, text(slider.valueAsNumber), slider));
  slider.addEventListener("pointerup", settle);
}

for (const id of ["utility-chart", "roc-chart"]) {
  const tryThreshold = (event) => change("threshold", labels[pointedAt[id](event)]);
  byId(id).addEventListener("click", tryThreshold);
  byId(id).addEventListener("pointermove", (event) => {
    if (event.pointerType === "mouse" && event.buttons === 1) tryThreshold(event);
  });
}

byId("reset").addEventListener("click", () => {
  typed.clear();
  redraw();
  settle();
});
byId("download").addEventListener("click", () => download(shown));
addEventListener("hashchange", openAddress);
// So that the sliders have a place, even if the address is refused.
showSliders(answerAt(readSettings(typed).settings));
openAddress();
new ResizeObserver(() => {
  if (shown) pointedAt = drawCharts(shown);
}).observe(byId("utility-chart"));
