// usage: node browser.mjs NODE_MODULES CHROMIUM
//
// Lets browser.py drive Chromium. Each line of input is {tab, method, args}, and is answered by a line with {value} or
// {error}. The method is one of those below, or else one of Playwright's Page. No host but 127.0.0.1 can be reached.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const [modules, executablePath] = process.argv.slice(2);
const require = createRequire(`${modules}/`);
const browser = await require("playwright-core").chromium.launch({
  executablePath,
  args: ["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
const tabs = [];

function watch(page) {
  const log = { requests: [], errors: [] };
  page.on("request", (request) => log.requests.push(request.url()));
  page.on("pageerror", (error) => log.errors.push(error.stack));
  page.on("console", (message) => message.type() === "error" && log.errors.push(message.text()));
  return tabs.push({ page, log }) - 1;
}

const methods = {
  // With `prefix`, it stands in for a proxy that serves `origins` under that path only.
  async open(_tab, { origins, prefix = "", ...options }) {
    const context = await browser.newContext({ serviceWorkers: "block", locale: "en-US", ...options });
    context.setDefaultTimeout(120_000);
    await context.route(
      (url) => prefix !== "" || !origins.includes(url.origin),
      (route) => {
        const { origin, pathname, search } = new URL(route.request().url());
        if (!origins.includes(origin) || !pathname.startsWith(`${prefix}/`)) return route.abort();
        return route.continue({ url: origin + pathname.slice(prefix.length) + search });
      },
    );
    return watch(await context.newPage());
  },

  // Does something that opens a window, and gives that window's tab.
  async popup({ page }, method, ...args) {
    const [opened] = await Promise.all([page.waitForEvent("popup"), page[method](...args)]);
    return watch(opened);
  },

  // What axe finds against accessibility. In the dark only the colours differ.
  async audit({ page }) {
    const check = async (colorScheme, runOnly) => {
      await page.emulateMedia({ colorScheme });
      const options = { runOnly, preload: false, resultTypes: ["violations"] };
      return page.evaluate(async (options) => (await axe.run(options)).violations, options);
    };
    await page.evaluate(readFileSync(require.resolve("axe-core/axe.min.js"), "utf8"));
    const violations = [...(await check("light")), ...(await check("dark", ["color-contrast"]))];
    return violations.flatMap(({ help, nodes }) => nodes.map((node) => `${help}: ${node.html}`));
  },

  texts: ({ page }, selector) => page.locator(selector).allInnerTexts(),
  wait: ({ page }, selector, state) => page.locator(selector).first().waitFor({ state }),
  goto: async ({ page }, url) => (await page.goto(url)).status(),
  back: async ({ page }) => void (await page.goBack()),
  picture: async ({ page }, options) => void (await page.screenshot(options)),
  log: ({ log }) => log,
  close: ({ page }) => page.context().close(),
};

try {
  for await (const line of createInterface({ input: process.stdin })) {
    const { tab, method, args } = JSON.parse(line);
    try {
      const value = await (method in methods ? methods[method](tabs[tab], ...args) : tabs[tab].page[method](...args));
      console.log(JSON.stringify({ value: value ?? null }));
    } catch (error) {
      console.log(JSON.stringify({ error: error.message }));
    }
  }
} finally {
  await browser.close();
}
