"""Opens a report in Chromium, sorts it, searches it for a word, and says what it saw."""

import json
import shutil
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
    errors: list[object] = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.append(message))
    page.goto(Path(sys.argv[1]).resolve().as_uri())
    table = page.locator("table").first
    rows = table.locator("tbody tr")
    seen = {"rows": rows.count(), "first": rows.first.inner_text()}
    table.locator("th button").first.click(click_count=2)
    seen["lowest"] = rows.first.inner_text()
    page.locator("input").first.fill(sys.argv[2])
    seen |= {"found": rows.count(), "match": rows.first.inner_text(), "title": page.title()}
    print(json.dumps(seen | {"images": page.locator("img").count(), "errors": len(errors)}))
