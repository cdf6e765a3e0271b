// The selection. It lives in the URL's fragment alone, so links, reloads and the back button keep it.

/** @typedef {Record<string, string | number | null>} Changes null removes a key */

/** @param {string} key */
export function selected(key) {
  return new URLSearchParams(location.hash.slice(1)).get(key);
}

/**
 * The item that the fragment names, if there is one.
 * @template T
 * @param {string} key @param {T[]} items @param {(item: T) => string | number} nameOf
 */
export function chosen(key, items, nameOf = String) {
  const name = selected(key);
  return items.find((item) => String(nameOf(item)) === name);
}

/** @param {Changes} changes */
export function linkTo(changes) {
  const selection = new URLSearchParams(location.hash.slice(1));
  for (const [key, value] of Object.entries(changes)) {
    if (value === null) selection.delete(key);
    else selection.set(key, String(value));
  }
  return `#${selection}`;
}

export const redraw = () => dispatchEvent(new PopStateEvent("popstate"));

/** Redraws the page, and adds a step to the history. @param {Changes} changes */
export function select(changes) {
  history.pushState(null, "", linkTo(changes));
  redraw();
}

/** Redraws the page in the same step, for what is repeated quickly. @param {Changes} changes */
export function replace(changes) {
  remember(changes);
  redraw();
}

/** Does neither, for typing. @param {Changes} changes */
export function remember(changes) {
  history.replaceState(null, "", linkTo(changes));
}
