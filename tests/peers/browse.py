"""Opens a report in Chromium, uses it as a reader would, and says what it saw.

The arguments are the page, then words to search its table of servers for.
"""

import json
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

ROWS = """table => [...table.querySelectorAll('tbody tr')].map(row => Object.fromEntries([...row.cells].map(
    cell => [cell.dataset.name, [...cell.querySelectorAll('div')].map(line => line.textContent)])))"""
# The lowest ratio of any text to the page's background, as WCAG 2 defines it.
CONTRAST = """() => {
    const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(part => part / 255)
        .map(part => part <= 0.04045 ? part / 12.92 : ((part + 0.055) / 1.055) ** 2.4)
        .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
    const ground = light(getComputedStyle(document.documentElement).backgroundColor);
    const hasText = element => [...element.childNodes].some(node => node.nodeType == 3 && node.data.trim());
    const ratios = [...document.querySelectorAll('h1, section :not(title)')].filter(hasText)
        .map(element => light(getComputedStyle(element).color) / ground);
    return Math.min(...ratios.map(ratio => Math.max(ratio, 1 / ratio)));
}"""
OVERFLOW = "document.documentElement.scrollWidth - document.documentElement.clientWidth"

with sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_context(permissions=["clipboard-read", "clipboard-write"]).new_page()
    errors: list[str] = []
    page.on("pageerror", lambda error: errors.append(str(error)))
    page.on("console", lambda message: errors.append(message.text))
    page.goto(Path(sys.argv[1]).resolve().as_uri())
    seen: dict[str, object] = {
        "title": page.title(),
        "text": page.locator("body").inner_text(),
        "images": page.locator("img").count(),
        "bars": page.locator("rect title").all_text_contents(),
        "curves": page.locator("polyline").count(),
    }

    servers = page.locator("section", has=page.get_by_role("heading", name="Servers, the worst first"))
    if servers.count():
        found = {}
        for word in sys.argv[2:]:
            servers.locator("input").fill(word)
            found[word] = servers.locator("table").evaluate(ROWS)
        servers.locator("input").fill("")
        page.get_by_label("Copy addresses").click()
        page.get_by_text("Copied", exact=True).wait_for()
        seen |= {"found": found, "copied": page.evaluate("navigator.clipboard.readText()")}

    contrasts, overflows = [], []
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        contrasts.append(page.evaluate(CONTRAST))

    # With every row and every detail in the page, as in print.
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    for media, width in (("print", 700), ("screen", 360), ("screen", 800), ("screen", 1160)):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        overflows.append(page.evaluate(OVERFLOW))
    sections = page.locator("section:has(table)").all()
    tables = {one.locator("h2").inner_text(): one.locator("table").evaluate(ROWS) for one in sections}
    if servers.count():
        servers.get_by_role("button", name="Server", exact=True).click()
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        seen["sorted"] = [row["Server"][0] for row in servers.locator("table").evaluate(ROWS)]
    print(json.dumps(seen | {"tables": tables, "contrast": min(contrasts), "overflow": overflows, "errors": errors}))
