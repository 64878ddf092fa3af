// Numbers as they are shown and typed, and small helpers for the page's elements.

const PLAIN_NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const GROUPED_NUMBER = /^[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/;
const CLEAN_DIGITS = 14; // drops the rounding error of a sum or a product
const FORMATS = new Map(); // making one takes far longer than using it

export const byId = (id) => document.getElementById(id);

/** All text goes in through here or `textContent`, so none is ever read as markup. */
export function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export const rounded = (value, digits = CLEAN_DIGITS) => Number(value.toPrecision(digits));

/** NaN unless the whole text is one number. A comma can only group thousands. */
export function parseNumber(text) {
  const bare = text.trim().replace("−", "-");
  if (GROUPED_NUMBER.test(bare)) return Number(bare.replaceAll(",", ""));
  return PLAIN_NUMBER.test(bare) ? Number(bare) : Number.NaN;
}

export function number(value, digits = 3, notation = "standard") {
  const size = Math.abs(value);
  if (size >= 1e15 || (size > 0 && size < 1e-6)) return value.toExponential(digits - 1);
  const key = `${digits} ${notation}`;
  if (!FORMATS.has(key)) {
    FORMATS.set(key, new Intl.NumberFormat("en", { maximumSignificantDigits: digits, notation }));
  }
  return FORMATS.get(key).format(value + 0);
}

export const exactly = (value) => number(value, 12);

/** Whole cases, unless there are very few. */
export const count = (cases) => (cases < 1 ? number(cases, 1) : number(Math.round(cases), 16));

/** A share and the ends of its interval, with enough decimals to tell them apart and from 0%. */
export function percents(share, [low, high]) {
  const sizes = [high - low, share, 1 - share].filter((size) => size > 0);
  const decimals = clamp(Math.ceil(Math.log10(0.03 / Math.min(...sizes))), 0, 5);
  return [share, low, high].map((value) => `${(100 * value).toFixed(decimals)}%`);
}

/** A range of a cost, of which either end may be open. */
export function rangeWords([low, high]) {
  const [least, most] = [low, high].map((end) => number(end, high < 2 * low ? 3 : 2));
  if (low <= 0) return high === Infinity ? "anything" : `at most ${most}`;
  if (high === Infinity) return `at least ${least}`;
  return least === most ? least : `${least} to ${most}`;
}
