// Takes Firefox through the app's main paths, and prints what it saw as JSON.
// Playwright needs its own build of Firefox, while Puppeteer drives the system's.

import process from "node:process";
import puppeteer from "puppeteer-core";

const [executablePath, url, token, downloads, ...files] = process.argv.slice(2);
const browser = await puppeteer.launch({
  browser: "firefox",
  executablePath,
  extraPrefsFirefox: { "browser.download.dir": downloads, "browser.download.folderList": 2 },
});
const [tab] = await browser.pages();
const seen = { errors: [] };
try {
  tab.setDefaultTimeout(1000 * (process.env.BROWSER_PATIENCE ?? 60));
  tab.on("pageerror", (error) => seen.errors.push(String(error)));
  await tab.setViewport({ width: 1280, height: 900 });
  const click = (selector) => tab.locator(selector).click();
  const press = (name, within = "") =>
    click(`::-p-xpath(//${within}button[.="${name}" or @aria-label="${name}"])`);
  const textOf = (selector) =>
    tab
      .locator(selector)
      .map((found) => found.textContent)
      .wait();
  const until = (selector, text) => tab.waitForSelector(`${selector}::-p-text(${text})`);

  await tab.goto(url);
  await tab.locator("input[type=password]").fill(token);
  await press("Sign in");
  seen.account = await textOf(".account");

  // Under automation, Firefox cancels its file dialog as soon as it opens.
  await tab.evaluate(() => (HTMLInputElement.prototype.click = () => {}));
  await press("Choose files");
  await (await tab.waitForSelector("input[type=file]")).uploadFile(...files);
  await tab.waitForSelector("#page-1 .block");
  await tab.waitForFunction(() => document.querySelector(".progress").textContent === "2 pages");
  await tab.waitForSelector(".tray", { hidden: true });
  seen.scanWidth = await tab.$eval("#page-1 img", (scan) => scan.decode().then(() => scan.width));

  await click("#page-1 .block > *");
  await tab.keyboard.press("End");
  await tab.keyboard.type(" quinces\n");

  await click("a[title='All documents']");
  await tab.locator("input[type=search]").fill("quin");
  seen.marked = await textOf(".snippet mark");
  await click(".list .more");
  await press("Rename…", "dialog//");
  await tab.locator("dialog input").fill("Fruit");
  await press("Save", "dialog//");
  await until(".list b ", "Fruit");
  await click(".list a");
  await until("#page-1 ", "quinces");
  await tab.goBack();
  seen.search = await tab
    .locator("input[type=search]")
    .map((field) => field.value)
    .wait();

  await press("Download Fruit");
  await press("Plain text", "dialog//");
  await tab.waitForSelector(".notice", { hidden: true });

  await click(".account");
  await press("Sign out", "dialog//");
  await tab.waitForSelector("input[type=password]");
  console.log(JSON.stringify(seen));
  // The test closes it, once it has found the download.
  await new Promise((resolve) => process.stdin.on("end", resolve).resume());
} catch (error) {
  console.error(seen, await tab.evaluate(() => document.body.innerText));
  throw error;
} finally {
  await browser.close();
}
