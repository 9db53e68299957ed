// usage: node perfetto.mjs PLAYWRIGHT CHROMIUM PAGE_URL UI_URL < queries.json
//
// Opens the page of `kernelpad view` in Chromium, waits until the Perfetto UI has loaded what the page hands it, and
// prints the answers to SQL queries of one value each. Only those two servers can be reached.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const [playwright, executablePath, pageUrl, uiUrl] = process.argv.slice(2);
const queries = JSON.parse(readFileSync(0, "utf8"));
const origins = [pageUrl, uiUrl].map((url) => new URL(url).origin);

const browser = await createRequire(import.meta.url)(playwright).chromium.launch({
  executablePath,
  args: ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
try {
  const context = await browser.newContext({ serviceWorkers: "block", viewport: { width: 1400, height: 760 } });
  context.setDefaultTimeout(120_000);
  await context.route((url) => !origins.includes(url.origin), (route) => route.abort());

  const page = await context.newPage();
  const popup = page.waitForEvent("popup");
  await page.goto(pageUrl);
  const ui = await popup;
  await ui.waitForSelector(".pan-and-zoom-content, .modal-dialog");
  if (await ui.locator(".modal-dialog").count()) throw new Error(await ui.locator(".modal-dialog").innerText());

  const answers = { title: await page.locator("#title").innerText(), status: await page.locator("#status").innerText() };
  for (const [name, query] of Object.entries(queries)) {
    answers[name] = await ui.evaluate(async (sql) => {
      const result = await [...globals.engines.values()][0].query(`select (${sql}) || '' as value`);
      return result.firstRow({ value: "str" }).value;
    }, query);
  }
  // The UI zooms last, once it has laid out its tracks.
  await ui.waitForFunction(() => globals.getCurrentEngine().ready && Object.keys(globals.state.tracks).length > 0);
  await ui.waitForSelector(".track-group-panel");
  answers.visible_ns = await ui.evaluate(() => globals.timeline.visibleWindow.duration);
  console.log(JSON.stringify(answers));
} finally {
  await browser.close();
}
