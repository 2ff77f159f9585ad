// Lays the report out. Data reaches the page only through textContent, so it is never markup.

/** @typedef {string | number | null} Line */
/** Its lines, more that are folded away, a class, and what it sorts by. */
/** @typedef {{lines: Line[], more?: Line[], style?: string, key?: number}} RichCell */
/** @typedef {Line | Line[] | RichCell} Cell */
/**
 * @typedef {object} Block
 * @property {string} [title]
 * @property {string} [note]
 * @property {[string, number][]} [figures]
 * @property {[string, Cell][]} [facts]
 * @property {[string, string][]} [texts] Named texts to copy.
 * @property {string[]} [columns]
 * @property {Cell[][]} [rows]
 * @property {number} [page] The rows that are shown at once.
 * @property {string} [x] The title of an axis.
 * @property {string} [y]
 * @property {string[]} [series]
 * @property {[string, number[]][]} [bars]
 * @property {[string, number[]][]} [curves]
 */

const LINES_SHOWN = 3;
const [HEIGHT, LEFT, TOP, BOTTOM] = [120, 56, 26, 40];

/** Controls and direction marks would let one name pass for another, or for two. @type {(line?: Line) => string} */
const printable = (line) =>
  String(line ?? "").replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (mark) => (mark === "\n" ? "\\n" : `\\u{${mark.codePointAt(0)?.toString(16)}}`));

/** @type {<K extends keyof HTMLElementTagNameMap>(parent: Element, tag: K, text?: Line, style?: string) => HTMLElementTagNameMap[K]} */
const add = (parent, tag, text, style) => {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = printable(text);
  if (style) element.className = style;
  return element;
};

/** @type {(parent: Element, tag: string, attributes: Record<string, string | number>, text?: string) => Element} */
const draw = (parent, tag, attributes, text = "") => {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.textContent = text;
  return element;
};

/** A plain list folds after its first few lines. @type {(cell: Cell) => RichCell} */
function rich(cell) {
  if (Array.isArray(cell)) return { lines: cell.slice(0, LINES_SHOWN), more: cell.slice(LINES_SHOWN) };
  return typeof cell === "object" && cell ? cell : { lines: [cell] };
}

/** @type {(element: Element, cell: Cell) => void} */
function fill(element, cell) {
  const { lines, more = [], style } = rich(cell);
  const [first, texts] = [String(lines[0]), [...lines, ...more].map(printable)];
  if (style) element.classList.add(style);
  if (texts.some((text) => text.length > 24)) element.classList.add("long");
  if (/^\d{4}-\d\d-\d\d /.test(first)) element.classList.add("time");
  if (/^[\d.]+%( |$)/.test(first)) add(element, "meter").value = parseFloat(first) / 100;
  for (const line of lines.filter((line) => printable(line))) add(element, "div", line);
  if (more.length === 0) return;
  const details = add(element, "details");
  add(details, "summary", Array.isArray(cell) ? `${more.length} more` : "details");
  for (const line of more) add(details, "div", line);
}

/** Numbers and percentages sort by value, and addresses by their bytes, IPv4 first. @type {(cell: Cell) => string | number} */
function sortKey(cell) {
  const { lines, key } = rich(cell);
  const text = String(lines[0] ?? "");
  if (key !== undefined || /^\d+(\.\d+)?(%|$)/.test(text)) return key ?? parseFloat(text);
  const [, bracketed, port = "0"] = /^\[(.*)\]:(\d+)$/.exec(text) ?? [];
  const v6 = bracketed ?? text;
  if (!/^[\da-f]*:[\da-f]*:[\da-f:]*$/.test(v6)) return text.replace(/\d+/g, (digits) => digits.padStart(8, "0"));
  const [head, tail = []] = v6.split("::").map((half) => half.split(":").filter(Boolean));
  const zeros = Array.from({ length: 8 - head.length - tail.length }, () => "0");
  return `:${[...head, ...zeros, ...tail, port].map((group) => group.padStart(5, "0")).join("")}`;
}

/** A fingerprint is found with or without its colons. @type {(word: string) => string[]} */
const spellings = (word) => (/^([\da-f]{2}:){2,}[\da-f]{0,2}$/.test(word) ? [word, word.replaceAll(":", "")] : [word]);

/** Only one page of rows is in the document, except in print. @type {(section: Element, block: Block) => void} */
function table(section, { columns = [], rows = [], page: pageSize = 20 }) {
  const nav = add(section, "nav");
  const search = Object.assign(add(nav, "input"), { type: "search", placeholder: "Search", ariaLabel: "Search" });
  const [previous, next, status] = [add(nav, "button", "Previous"), add(nav, "button", "Next"), add(nav, "small")];
  const element = add(section, "table");
  const [header, body] = [add(add(element, "thead"), "tr"), add(element, "tbody")];
  /** @type {(cells: Cell[]) => string} */
  const searched = (cells) => cells.map(rich).flatMap(({ lines, more = [] }) => [...lines, ...more]).join("\n").toLowerCase();
  let all = rows.map((cells) => ({ cells, text: searched(cells) }));
  let start = 0;

  /** @type {(from: number, size?: number) => void} */
  const show = (from, size = pageSize) => {
    const words = search.value.toLowerCase().split(/\s+/).map(spellings);
    const found = all.filter((row) => words.every((word) => word.some((spelling) => row.text.includes(spelling))));
    const page = found.slice((start = from), from + size);
    body.replaceChildren();
    for (const { cells } of page) {
      const row = add(body, "tr");
      cells.forEach((cell, column) => {
        const place = add(row, "td");
        place.dataset.name = columns[column];
        fill(place, cell);
      });
    }
    status.textContent = page.length ? `${start + 1} to ${start + page.length} of ${found.length}` : "Nothing found";
    [previous.disabled, next.disabled] = [start === 0, start + size >= found.length];
  };
  columns.forEach((name, column) => {
    const heading = add(header, "th");
    add(heading, "button", name).addEventListener("click", () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      for (const other of header.children) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      const keyed = all.map((row) => ({ row, key: sortKey(row.cells[column]) }));
      all = keyed.toSorted((a, b) => sign * (Number(a.key > b.key) - Number(a.key < b.key))).map(({ row }) => row);
      show(0);
    });
  });
  search.addEventListener("input", () => show(0));
  previous.addEventListener("click", () => show(start - pageSize));
  next.addEventListener("click", () => show(start + pageSize));
  addEventListener("beforeprint", () => show(0, Infinity));
  addEventListener("afterprint", () => show(0));
  show(0);
}

/**
 * Draws empty axes as wide as their holder. The labels' places run from 0 to 1.
 * @type {(holder: Element, block: Block, top: string, labels: [number, string][]) => [Element, number]}
 */
function axes(holder, { x = "", y = "" }, top, labels) {
  holder.replaceChildren();
  const [whole, base] = [Math.max(holder.clientWidth, 280), TOP + HEIGHT];
  const width = whole - LEFT - 16;
  const svg = draw(holder, "svg", { viewBox: `0 0 ${whole} ${base + BOTTOM}`, role: "img", "aria-label": `${y} by ${x}` });
  draw(svg, "text", { x: 0, y: 14 }, y);
  draw(svg, "text", { x: LEFT + width / 2, y: base + 36, "text-anchor": "middle" }, x);
  for (const [level, label] of /** @type {[number, string][]} */ ([[TOP, top], [base, "0"]])) {
    draw(svg, "line", { x1: LEFT, x2: LEFT + width, y1: level, y2: level });
    draw(svg, "text", { x: LEFT - 6, y: level + 4, "text-anchor": "end" }, label);
  }
  let free = 0;
  for (const [place, label] of labels) {
    const [centre, half] = [LEFT + place * width, 3.6 * label.length];
    if (centre - half < free || centre + half > whole) continue;
    draw(svg, "line", { x1: centre, x2: centre, y1: base, y2: base + 5 });
    draw(svg, "text", { x: centre, y: base + 18, "text-anchor": "middle" }, label);
    free = centre + half + (label.length > 3 ? 40 : 4);
  }
  return [svg, width];
}

/** Draws now, and again for each new width. @type {(section: Element, paint: (holder: Element) => void) => () => void} */
function chart(section, paint) {
  const holder = add(section, "div");
  const repaint = () => paint(holder);
  addEventListener("resize", repaint);
  repaint();
  return repaint;
}

/** @type {(section: Element, block: Block) => void} */
function barChart(section, block) {
  const { series = [], bars = [] } = block;
  const isShown = series.map(() => true);
  const keys = add(section, "div");
  const suffix = bars.every(([label]) => label.endsWith(":00")) ? /:00$/ : "";
  const repaint = chart(section, (holder) => {
    const most = Math.max(1, ...bars.map(([, counts]) => counts.reduce((sum, count, kind) => sum + (isShown[kind] ? count : 0), 0)));
    const labels = bars.map(([label], at) => /** @type {[number, string]} */ ([at / bars.length, label.replace(suffix, "")]));
    const [svg, width] = axes(holder, block, most.toLocaleString("en"), labels);
    const step = width / bars.length;
    bars.forEach(([label, counts], at) => {
      let y = TOP + HEIGHT;
      counts.forEach((count, kind) => {
        if (!count || !isShown[kind]) return;
        // One malicious connection among a million must still show.
        const height = Math.max(2, (HEIGHT * count) / most);
        y -= height;
        const bar = draw(svg, "rect", { x: LEFT + at * step, y, width: 0.85 * step, height, class: series[kind] });
        draw(bar, "title", {}, `${label} UTC: ${count} ${series[kind]}`);
      });
    });
  });
  series.forEach((name, kind) => {
    if (!bars.some(([, counts]) => counts[kind])) return;
    const key = Object.assign(add(keys, "button", `■ ${name}`, `key ${name}`), { ariaPressed: "true" });
    key.addEventListener("click", () => {
      key.ariaPressed = String((isShown[kind] = !isShown[kind]));
      repaint();
    });
  });
}

/** @type {(section: Element, block: Block) => void} */
function lineChart(section, block) {
  const { curves = [] } = block;
  curves.forEach(([name], at) => add(section, "span", `■ ${name}`, `key curve${at % 7}`));
  const labels = [0, 25, 50, 75, 90, 100].map((score) => /** @type {[number, string]} */ ([score / 100, String(score)]));
  chart(section, (holder) => {
    const [svg, width] = axes(holder, block, "100%", labels);
    curves.forEach(([, shares], at) => {
      const points = shares.map((share, score) => `${LEFT + (width * score) / 100},${TOP + HEIGHT * (1 - share)}`);
      draw(svg, "polyline", { points: points.join(" "), class: `curve${at % 7}` });
    });
  });
}

/** @type {(parent: Element, name: string, text: string) => void} */
function copyable(parent, name, text) {
  const box = add(parent, "div", `${name} `);
  const [button, shown] = [add(box, "button", "Copy"), add(box, "pre")];
  shown.textContent = text;
  button.ariaLabel = `Copy ${name.toLowerCase()}`;
  button.addEventListener("click", async () => {
    // Where a browser keeps the page from the clipboard, the text is at least selected.
    getSelection()?.selectAllChildren(shown);
    await navigator.clipboard.writeText(text);
    button.textContent = "Copied";
  });
}

/** @type {Block[]} */
const blocks = JSON.parse(document.getElementById("data")?.textContent ?? "[]");
for (const block of blocks) {
  const section = add(document.body, "section", "", block.figures && "figures");
  if (block.title) add(section, "h2", block.title);
  if (block.note) add(section, "p", block.note);
  for (const [name, value] of block.figures ?? []) add(section, "div", name).prepend(add(section, "b", value.toLocaleString("en")));
  if (block.rows) table(section, block);
  if (block.bars) barChart(section, block);
  if (block.curves) lineChart(section, block);
  if (block.texts) {
    const texts = add(section, "div", "", "texts");
    for (const [name, text] of block.texts) copyable(texts, name, text);
  }
  if (block.facts) {
    const list = add(section, "dl");
    for (const [name, cell] of block.facts) {
      add(list, "dt", name);
      fill(add(list, "dd"), cell);
    }
  }
}
// After the tables' own listeners, so that their rows are all there.
addEventListener("beforeprint", () => document.querySelectorAll("details").forEach((details) => (details.open = true)));
