// The operator's page: asks for the API token, then shows the queues, the jobs and the machines.

/** @import { Caller } from "../types.js" */
import { byId, say } from "../dom.js";
import { call, session, stored, token } from "./api.js";
import { jobs } from "./jobs.js";
import { machines } from "./machines.js";
import { returnToPlace } from "./place.js";
import { queues } from "./queues.js";

const RETRY_MS = 2000;

const field = /** @type {HTMLInputElement} */ (byId("token"));
// This carries the reason for a refusal over to the fresh page that follows it.
const refusal = stored("refusal");

/** @param {Caller} caller */
function showCaller({ user, role }) {
  const isAdmin = role === "admin";
  const name = user === null ? "with the service's own token" : `as ${user}`;
  say(byId("caller"), `Signed in ${name} (${isAdmin ? "admin" : "own jobs only"})`);
  byId("cancel-user").hidden = byId("machines-card").hidden = !isAdmin;
  if (isAdmin) machines.refresh().then(returnToPlace);
}

async function findCaller() {
  try {
    showCaller(await call("GET", "tokens/current"));
  } catch {
    setTimeout(findCaller, RETRY_MS);
  }
}

function showBoard() {
  byId("sign-in").hidden = true;
  byId("board").hidden = byId("account").hidden = false;
  field.value = "";
  byId("board-title").focus({ preventScroll: true });
  queues.refresh().then(returnToPlace);
  jobs.refresh().then(returnToPlace);
}

/** @param {string} reason */
function askForToken(reason) {
  say(byId("refusal"), reason);
  byId("sign-in").hidden = false;
  field.value = "";
  field.focus();
}

// The next person at this tab must find nothing of the last one's: no row, no link and no filter. A fresh page has none.
function signOut() {
  token.forget();
  byId("board").hidden = true;
  history.replaceState(null, "", location.pathname);
  location.reload();
}

byId("sign-in").onsubmit = async (event) => {
  event.preventDefault();
  say(byId("refusal"), "");
  token.set(field.value.trim());
  try {
    showCaller(await call("GET", "tokens/current"));
    showBoard();
  } catch (error) {
    // A refused token has been forgotten by now, and gets a message of its own.
    if (token.get() !== null) say(byId("refusal"), /** @type {Error} */ (error).message);
    token.forget();
  }
};

byId("sign-out").onclick = signOut;

session.addEventListener("refused", (event) => {
  const reason = /** @type {CustomEvent<string>} */ (event).detail;
  if (byId("sign-in").hidden) {
    refusal.set(reason);
    signOut();
  } else {
    token.forget();
    askForToken(reason);
  }
});

if (token.get() === null) {
  askForToken(refusal.get() ?? "");
  refusal.forget();
} else {
  showBoard();
  findCaller();
}
