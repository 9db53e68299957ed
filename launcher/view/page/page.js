// Hands the trace to the Perfetto UI inside the browser, by its PING/PONG handshake. Nothing is uploaded.

const PING_PERIOD_MS = 100;
const ANSWER_TIME_MS = 60_000;

const element = (id) => document.getElementById(id);
const say = (text) => { element("status").textContent = text; };

async function get(name) {
  const response = await fetch(name);
  if (!response.ok) throw new Error(`${name} answered ${response.status}`);
  return response;
}

// The UI drops what arrives before it is ready, so it is asked until it answers.
function answers(ui, origin) {
  return new Promise((resolve) => {
    const finish = (answered) => {
      clearInterval(pinger);
      clearTimeout(deadline);
      removeEventListener("message", onMessage);
      resolve(answered);
    };
    const onMessage = (event) => {
      if (event.source === ui && event.origin === origin && event.data === "PONG") finish(true);
    };
    const pinger = setInterval(() => (ui.closed ? finish(false) : ui.postMessage("PING", origin)), PING_PERIOD_MS);
    const deadline = setTimeout(() => finish(false), ANSWER_TIME_MS);
    addEventListener("message", onMessage);
  });
}

// It opens zoomed to the kernels, with a margin.
function addressOf(about) {
  const address = new URL(about.ui);
  if (about.focus_ns && !address.hash) {
    const [start, end] = about.focus_ns;
    const margin = Math.ceil((end - start) / 20) + 1;
    address.hash = `!/?visStart=${Math.max(start - margin, 0)}&visEnd=${end + margin}`;
  }
  return address;
}

async function openInPerfetto(about, buffer) {
  const ui = window.open(addressOf(about));
  if (!ui) {
    say("Ready. Allow pop-ups for this page to skip this step.");
    return;
  }
  say("Waiting for Perfetto…");
  const origin = new URL(about.ui).origin;
  if (!(await answers(ui, origin))) {
    say(`Perfetto did not answer from ${about.ui}. Check that it can be reached, or choose another with --perfetto-ui.`);
    return;
  }
  ui.postMessage({ perfetto: { buffer, title: about.title, fileName: about.file_name } }, origin);
  say("Perfetto has the trace. You can close this tab and stop kernelpad view.");
}

try {
  const about = await (await get("about.json")).json();
  document.title = element("title").textContent = about.title;
  element("save").download = about.file_name;
  const buffer = await (await get("trace")).arrayBuffer();
  element("open").onclick = () => openInPerfetto(about, buffer);
  element("open").disabled = false;
  await openInPerfetto(about, buffer);
} catch (error) {
  say(`Cannot load the trace: ${error.message}. Is kernelpad view still running?`);
}
