// Hands a trace to the Perfetto UI inside the browser, by its PING/PONG handshake. Nothing is uploaded.
// The page of `kernelpad view` and the service's job page both use it.

const PING_PERIOD_MS = 100;
const ANSWER_TIME_MS = 60_000;

/**
 * The UI drops what arrives before it is ready, so it is asked until it answers.
 * @param {Window} ui
 * @param {string} origin
 * @returns {Promise<boolean>}
 */
function answers(ui, origin) {
  return new Promise((resolve) => {
    /** @param {boolean} answered */
    const finish = (answered) => {
      clearInterval(pinger);
      clearTimeout(deadline);
      removeEventListener("message", onMessage);
      resolve(answered);
    };
    /** @param {MessageEvent} event */
    const onMessage = (event) => {
      if (event.source === ui && event.origin === origin && event.data === "PONG") finish(true);
    };
    const pinger = setInterval(() => (ui.closed ? finish(false) : ui.postMessage("PING", origin)), PING_PERIOD_MS);
    const deadline = setTimeout(() => finish(false), ANSWER_TIME_MS);
    addEventListener("message", onMessage);
  });
}

/**
 * Opens the UI at once, so that a click still allows the pop-up, and loads the trace meanwhile. Throws what `load` does.
 * @param {URL} address
 * @param {{title: string, fileName: string, load: () => Promise<ArrayBuffer>}} trace
 * @returns {Promise<"opened" | "blocked" | "silent">}
 */
export async function openInPerfetto(address, { title, fileName, load }) {
  const ui = window.open(address);
  if (!ui) return "blocked";
  try {
    const [buffer, answered] = await Promise.all([load(), answers(ui, address.origin)]);
    if (!answered) return "silent";
    ui.postMessage({ perfetto: { buffer, title, fileName } }, address.origin);
    return "opened";
  } catch (error) {
    ui.close();
    throw error;
  }
}
