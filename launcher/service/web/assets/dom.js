// Builds elements. Strings only ever become text nodes or attribute values, so nothing in them is markup.

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | boolean | undefined>} Attributes */

/**
 * An attribute or child that is false or missing is left out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {(Child | Child[])[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat()) {
    if (child) element.append(child);
  }
}

/**
 * Leaves equal text alone, so that a screen reader does not announce it again.
 * @param {Element} element
 * @param {string} text
 */
export function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Only web addresses are ever linked, and never file: or javascript: ones.
 * @param {string | null | undefined} url
 * @returns {url is string}
 */
export function isWebUrl(url) {
  return typeof url === "string" && /^https?:\/\//i.test(url) && URL.canParse(url);
}

/**
 * Gives a link, or plain text if `url` is no web address.
 * @param {string | null | undefined} url
 * @param {string} text
 */
export function link(url, text) {
  return isWebUrl(url) ? h("a", { href: url }, text) : h("span", {}, text);
}

/**
 * Appends the first `limit` items to `parent`, and gives a button that appends the rest, if there are any.
 * @template Item
 * @param {Element} parent
 * @param {Item[]} items
 * @param {(item: Item) => HTMLElement} render
 * @param {number} limit
 */
export function appendSome(parent, items, render, limit) {
  for (const item of items.slice(0, limit)) parent.append(render(item));
  if (items.length <= limit) return null;

  const button = h("button", { type: "button", class: "more" }, `Show all ${items.length.toLocaleString("en")}`);
  button.onclick = () => {
    const rest = items.slice(limit).map(render);
    parent.append(...rest);
    rest[0].tabIndex = -1;
    rest[0].focus();
    button.remove();
  };
  return button;
}

/**
 * Shows in the masthead whether the page is up to date.
 * @param {"live" | "lost" | "over"} state
 */
export function showConnection(state) {
  byId("connection").className = state;
  say(byId("connection"), { live: "Live", lost: "Reconnecting…", over: "" }[state]);
}
