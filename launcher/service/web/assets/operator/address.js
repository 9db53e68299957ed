// The filters and the page of the job list are kept in the address, so that a view can be reloaded or passed on.

/** @param {string} name */
export const fromAddress = (name) => new URLSearchParams(location.search).get(name) ?? "";

/**
 * An empty value removes its name.
 * @param {Record<string, string>} values
 * @param {"pushState" | "replaceState"} how is "pushState" if the browser's Back is to undo the change
 */
export function keepInAddress(values, how = "replaceState") {
  const address = new URL(location.href);
  address.hash = "";
  for (const [name, value] of Object.entries(values)) {
    if (value) address.searchParams.set(name, value);
    else address.searchParams.delete(name);
  }
  history[how](null, "", address);
}
