// The operator's page: asks for the API token, then shows the queues and the jobs.

import { byId, say } from "../dom.js";
import { call, session, token } from "./api.js";
import { jobs } from "./jobs.js";
import { queues } from "./queues.js";

const field = /** @type {HTMLInputElement} */ (byId("token"));

/** @param {boolean} signedIn */
function showAs(signedIn) {
  byId("sign-in").hidden = signedIn;
  byId("board").hidden = byId("sign-out").hidden = !signedIn;
  for (const poller of [queues, jobs]) {
    if (signedIn) poller.refresh();
    else poller.stop();
  }
  field.value = "";
  (signedIn ? byId("board-title") : field).focus();
}

byId("sign-in").onsubmit = async (event) => {
  event.preventDefault();
  say(byId("refusal"), "");
  token.set(field.value.trim());
  try {
    await call("GET", "jobs?limit=1&results=false");
    showAs(true);
  } catch (error) {
    // A refused token has been forgotten by now, and gets a message of its own.
    if (token.get() !== null) say(byId("refusal"), /** @type {Error} */ (error).message);
    token.forget();
  }
};

byId("sign-out").onclick = () => {
  token.forget();
  location.reload();
};

session.addEventListener("refused", () => {
  token.forget();
  showAs(false);
  say(byId("refusal"), "The service does not accept that token.");
});

showAs(token.get() !== null);
