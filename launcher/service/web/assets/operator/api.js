// Calls the service with the operator's token, which is kept for this tab only and travels only in a header.

// Services under different prefixes of one host share their storage.
const STORAGE_KEY = `kernelpad-token:${location.pathname}`;
const ANSWER_TIME_MS = 60_000;

export const token = {
  get: () => sessionStorage.getItem(STORAGE_KEY),
  /** @param {string} value */
  set: (value) => sessionStorage.setItem(STORAGE_KEY, value),
  forget: () => sessionStorage.removeItem(STORAGE_KEY),
};

/** Fires the event "refused" when the service does not take the token. */
export const session = new EventTarget();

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
  if (response.status === 401 && sent === token.get()) session.dispatchEvent(new Event("refused"));
  const problem = await response.json().catch(() => null);
  throw new Error(`The service answered ${response.status}${problem?.detail ? `: ${problem.detail}` : ""}.`);
}
