// Opens real reports in headless Chromium. Run it through .ci/report.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { inflateSync } from "node:zlib";
import { chromium } from "playwright-core";

const folder = mkdtempSync(join(tmpdir(), "snugheap-report-"));
const browser = await chromium.launch({ executablePath: process.env.CHROMIUM });
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

function writeReport(name, status, ...args) {
  const path = join(folder, `${name}.html`);
  const run = spawnSync(process.env.SNUGHEAP, [...args, "--report", path], { encoding: "utf8" });
  assert.equal(run.status, status, run.stderr);
  return { url: pathToFileURL(path).href, verdict: run.stdout.split("\n")[0] };
}

// Runs `check` on the page, and holds every page to the same rules.
async function inPage(name, report, { width = 1000, colorScheme = "light" }, check) {
  const page = await browser.newPage({ viewport: { width, height: 900 }, colorScheme, offline: true });
  const problems = [];
  page.on("console", (message) => problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => request.url() === report.url || problems.push(`loads ${request.url()}`));
  await page.goto(report.url);
  if (process.env.SCREENSHOTS) {
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true });
  }
  assert.ok((await page.locator("main").innerText()).startsWith(report.verdict), "the verdict comes first");
  assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "it fits the window");
  await check(page);
  assert.deepEqual(problems, []);
  await page.close();
}

// The tip that shows with the pointer this far across an element.
async function tipAt(page, selector, fraction) {
  const element = page.locator(selector);
  await element.scrollIntoViewIfNeeded();
  const area = await element.boundingBox();
  await page.mouse.move(area.x + area.width * fraction, area.y + area.height / 2);
  const tip = await page.locator("#tip").boundingBox();
  assert.ok(tip && tip.x >= 0 && tip.x + tip.width <= page.viewportSize().width, `a tip shows over ${selector}`);
  return page.locator("#tip").innerText();
}

// The contrast ratio of WCAG 2, between two computed colours.
function contrast(...colors) {
  const linear = (part) => (part <= 10 ? part / 255 / 12.92 : ((part / 255 + 0.055) / 1.055) ** 2.4);
  const [darker, lighter] = colors
    .map((color) => color.match(/\d+/g).map(linear))
    .map(([red, green, blue]) => 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05)
    .sort((a, b) => a - b);
  return lighter / darker;
}

const soak = writeReport("soak", 0, "soak", "--against", "rlsf,system");
const views = { light: {}, dark: { colorScheme: "dark" }, narrow: { width: 360 } };
for (const [name, view] of Object.entries(views)) {
  test(`a soak's charts, map and tips work: ${name}`, () =>
    inPage(name, soak, view, async (page) => {
      for (const chart of ["#memory", "#pauses", "#sizes"]) {
        assert.equal(await page.locator(`${chart} svg:visible`).count(), 1);
      }
      const drawing = page.locator("#memory svg:visible");
      const [used, live] = await Promise.all((await drawing.locator("polygon").all()).map((a) => a.boundingBox()));
      const zones = await page.locator("#memory .zones").boundingBox();
      assert.ok(live.height > 100 && used.height > live.height, "used lies above live");
      assert.ok(Math.abs(zones.x - used.x) < 3 && Math.abs(zones.width - used.width) < 4, "zones cover the plot");
      assert.ok((await drawing.locator("circle").count()) >= 12, "each level's compaction is marked");

      const style = (locator, property) => locator.first().evaluate((e, p) => getComputedStyle(e)[p], property);
      const background = await style(page.locator("body"), "backgroundColor");
      assert.equal(contrast(background, "0,0,0") < 2, name === "dark");
      assert.ok(contrast(await style(drawing.locator("text"), "fill"), background) >= 4.5);
      const fills = await drawing.locator("polygon").evaluateAll((all) => all.map((e) => getComputedStyle(e).fill));
      assert.ok(contrast(...fills) >= 2, "live and used differ in lightness, not only in hue");

      assert.match(await tipAt(page, "#memory .zones", 0.54), /^From 0:32:.* to 0:32:.*\nPeak live: .*\nPeak used: /);
      assert.match(await tipAt(page, "#sizes .zones", 0.22), /up to \d+ B\n[\d,]+ allocations/);
      assert.match(await tipAt(page, "#pauses .zones", 0.99), /\d pauses?$/);
      assert.match(await tipAt(page, "#map-1", 0.5), /live in/);
      assert.match(await tipAt(page, "#map-2", 0.99), /^Freed/);
      await page.mouse.move(1, 1);
      assert.ok(await page.locator("#tip").isHidden());

      const firstColumn = (table) => page.locator(`${table} td:first-child`).allInnerTexts();
      assert.deepEqual(await firstColumn("#peers"), ["snugheap", "rlsf", "system", "(live data)"]);
      assert.ok((await firstColumn("#types")).includes("texture"));
    }));
}

test("labels keep their size at every width", () =>
  inPage("widths", soak, {}, async (page) => {
    for (const width of [320, 360, 431, 432, 621, 631, 640, 768, 891, 892, 1400]) {
      await page.setViewportSize({ width, height: 900 });
      const sizes = await page.locator("svg:visible text").evaluateAll((labels) =>
        labels.map((label) => parseFloat(getComputedStyle(label).fontSize) * label.getScreenCTM().a));
      const [least, most] = [Math.min(...sizes), Math.max(...sizes)];
      assert.ok(sizes.length > 10 && least >= 12 && most < 19, `${least} to ${most} px at ${width}`);
    }
  }));

test("the comparison is on the first screen, with its terms and its command", () =>
  inPage("comparison", soak, {}, async (page) => {
    const table = await page.locator("#peers").boundingBox();
    assert.ok(table.y + table.height < 500);
    assert.match(await page.locator("#terms").innerText(), /held to a budget: 100 MiB\.$/);
    assert.match(await page.locator("header code").innerText(), / --against rlsf,system$/);
  }));

test("every chart and map can be explored by keyboard", () =>
  inPage("keyboard", soak, {}, async (page) => {
    const tip = page.locator("#tip");
    const tipAfter = async (key) => {
      await page.keyboard.press(key);
      await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
      const area = await tip.boundingBox();
      assert.ok(area && area.y >= 0 && area.y + area.height <= 900, `a tip shows after ${key}`);
      return tip.innerText();
    };
    for (const id of ["memory", "map-1", "map-2", "pauses", "sizes"]) {
      const tips = await page.locator(`#${id} [data-tip]`).evaluateAll((all) => all.map((e) => e.dataset.tip));
      assert.equal(await tipAfter("Tab"), tips[0]);
      assert.equal(await page.evaluate(() => document.activeElement.id), id);
      assert.equal(await tipAfter("ArrowRight"), tips[1]);
      assert.equal(await tipAfter("End"), tips.at(-1));
      assert.equal(await tipAfter("ArrowLeft"), tips.at(-2));
    }
    await page.keyboard.press("Escape");
    assert.ok(await tip.isHidden());
  }));

test("Escape and scrolling take a tip down", () =>
  inPage("dismissed", soak, {}, async (page) => {
    for (const dismiss of [() => page.keyboard.press("Escape"), () => page.evaluate(() => scrollBy(0, 5))]) {
      await page.mouse.move(1, 1);
      await tipAt(page, "#memory .zones", 0.5);
      await dismiss();
      await page.locator("#tip").waitFor({ state: "hidden", timeout: 5000 });
    }
  }));

test("the maps are printed, even without backgrounds", () =>
  inPage("printed", soak, { colorScheme: "dark" }, async (page) => {
    const pdf = (await page.pdf({ printBackground: false })).toString("latin1");
    const streams = [...pdf.matchAll(/FlateDecode[^>]*>> ?stream\n(.*?)\nendstream/gs)];
    const drawing = streams.map(([, packed]) => inflateSync(Buffer.from(packed, "latin1")).toString("latin1")).join();
    // Only the maps and their legend use the light theme's colours for arrays and for bookkeeping.
    const fills = drawing.match(/\.4275 \.702 \.9098 rg|\.3647 \.3294 \.4392 rg/g) ?? [];
    assert.ok(fills.length > 20, `${fills.length} fills`);
  }));

test("a failure is marked, and figures from before and after it are told apart", () => {
  const trace = join(folder, "tight.trace");
  const lines = (ids, line) => ids.map((id) => `${line(id)}\n`).join("");
  const [even, odd] = [[0, 2, 4, 6, 8], [1, 3, 5, 7, 9]];
  const round = lines([...even, ...odd].sort(), (id) => `a ${id} 20000`) + lines(even, (id) => `f ${id}`) +
    "a 10 96000\nf 10\n" + lines(odd, (id) => `f ${id}`);
  writeFileSync(trace, `${round.repeat(5)}a 0 1048576\n`);
  const report = writeReport("tight", 1, "replay", trace, "--budget", "256K");
  return inPage("tight", report, {}, async (page) => {
    const text = await page.locator("main").innerText();
    assert.match(text, /Peak live\s+195.3 KiB before the failure/);
    assert.match(text, /Whole trace\s+peak live 1 MiB/);
    assert.match(text, /Largest types, in the whole trace, past the failure/);
    const mark = await page.locator('#memory svg:visible [stroke="#000007"]').boundingBox();
    const zones = await page.locator("#memory .zones").boundingBox();
    assert.ok(mark.height > 100 && Math.abs(mark.x - zones.x - zones.width) < 12, "the mark ends the plot");
    assert.match(await tipAt(page, "#memory .zones", 0.999), /Out of memory here$/);

    const forced = Number(text.match(/(\d+) forced by a request that/)[1]);
    assert.ok(forced >= 5);
    assert.equal(await page.locator("#pause-causes td").nth(1).innerText(), `${forced}`);
  });
});

test("names stay text, in the report of a run that failed", () => {
  const name = `</td></script><img src=x onerror="console.log(1)">&amp; ${"x".repeat(120)}`;
  const trace = join(folder, "<img src=y>.trace");
  writeFileSync(trace, `t 0 8 ${name}\na 0 30000 0\na 1 90000 0\n`);
  const report = writeReport("failed", 1, "replay", trace, "--budget", "64K");
  return inPage("failed", report, { width: 360 }, async (page) => {
    assert.match(report.verdict, /^Out of memory/);
    assert.equal(await page.locator("#types td").first().innerText(), name);
    assert.equal(await page.locator("img").count(), 0);
  });
});

test("a trace without events has a report too", () => {
  const trace = join(folder, "empty.trace");
  writeFileSync(trace, "# snugheap trace 1\n");
  return inPage("empty", writeReport("empty", 0, "fit", trace), {}, async (page) => {
    assert.doesNotMatch(await page.content(), /NaN/);
  });
});
