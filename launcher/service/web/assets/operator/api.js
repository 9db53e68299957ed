// Calls the service with the operator's token, which is kept for this tab only and travels only in a header.

const ANSWER_TIME_MS = 60_000;

/**
 * A text that the tab keeps. Services under different prefixes of one host share their storage.
 * @param {string} name
 */
export function stored(name) {
  const key = `kernelpad-${name}:${location.pathname}`;
  return {
    get: () => sessionStorage.getItem(key),
    /** @param {string} value */
    set: (value) => sessionStorage.setItem(key, value),
    forget: () => sessionStorage.removeItem(key),
  };
}

export const token = stored("token");

/** Fires the event "refused" when the service does not take the token. Its `detail` says so in a sentence. */
export const session = new EventTarget();

/**
 * URLSearchParams writes a space as "+", which is only a space in forms.
 * @param {URLSearchParams | Record<string, string>} parameters
 */
export const queryOf = (parameters) => String(new URLSearchParams(parameters)).replaceAll("+", "%20");

/**
 * Throws an Error whose message is a sentence for the operator.
 * @param {"GET" | "POST"} method
 * @param {string} path under /v1/
 */
export async function call(method, path) {
  const sent = token.get();
  const options = { method, headers: { Authorization: `Bearer ${sent}` }, signal: AbortSignal.timeout(ANSWER_TIME_MS) };
  const response = await fetch(`v1/${path}`, options).catch(() => {
    throw new Error("The service cannot be reached.");
  });
  if (response.ok) return response.json();
  const problem = await response.json().catch(() => null);
  // A page that has signed out polls without a token until the next one has loaded, and that is no new refusal.
  if (response.status === 401 && sent !== null && sent === token.get()) {
    const detail = /revoked/.test(problem?.detail)
      ? "That token has been revoked. Ask an admin for a new one."
      : "The service does not accept that token.";
    session.dispatchEvent(new CustomEvent("refused", { detail }));
  }
  throw new Error(`The service answered ${response.status}${problem?.detail ? `: ${problem.detail}` : ""}.`);
}
