// Lays the report out. Data reaches the page only through textContent, so it is never markup.

/** @typedef {string | number | null} Cell */
/**
 * @typedef {object} Block
 * @property {string} [title]
 * @property {string} [note]
 * @property {[string, Cell][]} [figures]
 * @property {string[]} [columns]
 * @property {Cell[][]} [rows]
 * @property {string[]} [series]
 * @property {[string, number[]][]} [bars]
 * @property {[string, number[]][]} [curves]
 */

const PAGE_SIZE = 12;
const [WIDTH, HEIGHT, LEFT, TOP] = [840, 160, 55, 10];

/** @type {<K extends keyof HTMLElementTagNameMap>(parent: Element, tag: K, text?: Cell) => HTMLElementTagNameMap[K]} */
const add = (parent, tag, text) => {
  const element = parent.appendChild(document.createElement(tag));
  // Controls and direction marks would let one name pass for another.
  element.textContent = String(text ?? "").replace(/[^\n\P{C}]/gu, "\ufffd");
  return element;
};

/** @type {(parent: Element, tag: string, attributes: Record<string, string | number>, text?: string) => Element} */
const draw = (parent, tag, attributes, text = "") => {
  const element = parent.appendChild(document.createElementNS("http://www.w3.org/2000/svg", tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.textContent = text;
  return element;
};

/** A percentage sorts as a number. @type {(cell: Cell) => string | number} */
const sortKey = (cell) => (typeof cell === "string" && /^[\d.]+(%|$)/.test(cell) ? parseFloat(cell) : (cell ?? ""));

/** @type {(row: Element, cell: Cell) => void} */
function addCell(row, cell) {
  const text = String(cell ?? "");
  const element = add(row, "td", text);
  if (["malicious", "suspicious"].includes(text)) element.className = text;
  if (text.length > 20) element.className = "long";
  if (/^[\d.]+%$/.test(text)) element.prepend(Object.assign(document.createElement("meter"), { value: parseFloat(text) / 100 }));
}

/** Only one page of rows is ever in the document. @type {(section: Element, columns: string[], rows: Cell[][]) => void} */
function table(section, columns, rows) {
  const nav = add(section, "nav");
  const search = Object.assign(add(nav, "input"), { type: "search", placeholder: "Search", ariaLabel: "Search" });
  const [previous, next, status] = [add(nav, "button", "Previous"), add(nav, "button", "Next"), add(nav, "small")];
  const element = add(section, "table");
  const [header, body] = [add(add(element, "thead"), "tr"), add(element, "tbody")];
  let all = rows.map((cells) => ({ cells, text: cells.join("\n").toLowerCase() }));
  let start = 0;

  /** @type {(from: number) => void} */
  const show = (from) => {
    const words = search.value.toLowerCase().split(/\s+/);
    const found = all.filter((row) => words.every((word) => row.text.includes(word)));
    const page = found.slice((start = from), from + PAGE_SIZE);
    body.replaceChildren();
    for (const { cells } of page) {
      const row = add(body, "tr");
      for (const cell of cells) addCell(row, cell);
    }
    status.textContent = page.length ? `${start + 1} to ${start + page.length} of ${found.length}` : "Nothing found";
    [previous.disabled, next.disabled] = [start === 0, start + PAGE_SIZE >= found.length];
  };
  columns.forEach((name, column) => {
    const heading = add(header, "th");
    add(heading, "button", name).addEventListener("click", () => {
      const sign = heading.ariaSort === "descending" ? 1 : -1;
      for (const other of header.children) other.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
      const keyed = all.map((row) => ({ row, key: sortKey(row.cells[column]) }));
      all = keyed.toSorted((a, b) => sign * (Number(a.key > b.key) - Number(a.key < b.key))).map(({ row }) => row);
      show(0);
    });
  });
  search.addEventListener("input", () => show(0));
  previous.addEventListener("click", () => show(start - PAGE_SIZE));
  next.addEventListener("click", () => show(start + PAGE_SIZE));
  show(0);
}

/** @type {(section: Element, keys: [string, string][], top: string, labels: [number, string][]) => Element} */
function axes(section, keys, top, labels) {
  for (const [name, style] of keys) add(section, "span", `■ ${name}`).className = `key ${style}`;
  const svg = draw(section, "svg", { viewBox: `0 0 ${LEFT + WIDTH + 60} ${TOP + HEIGHT + 20}`, role: "img" });
  for (const [y, label] of /** @type {[number, string][]} */ ([[TOP, top], [TOP + HEIGHT, "0"]])) {
    draw(svg, "line", { x1: LEFT, x2: LEFT + WIDTH, y1: y, y2: y });
    draw(svg, "text", { x: LEFT - 6, y: y + 4, "text-anchor": "end" }, label);
  }
  for (const [x, label] of labels) draw(svg, "text", { x: LEFT + x, y: TOP + HEIGHT + 15, "text-anchor": "middle" }, label);
  return svg;
}

/** @type {(section: Element, series: string[], bars: [string, number[]][]) => void} */
function barChart(section, series, bars) {
  const most = Math.max(1, ...bars.map(([, counts]) => counts.reduce((sum, count) => sum + count)));
  const [step, every] = [WIDTH / bars.length, bars[0][0].length > 12 ? Math.ceil(bars.length / 5) : 1];
  const labels = bars.map(([label], at) => /** @type {[number, string]} */ ([(at + 0.5) * step, label]));
  const svg = axes(section, series.map((name) => [name, name]), String(most), labels.filter((_, at) => at % every === 0));
  bars.forEach(([label, counts], at) => {
    let y = TOP + HEIGHT;
    counts.forEach((count, kind) => {
      // One malicious certificate among a million must still show.
      const height = count && Math.max(2, (HEIGHT * count) / most);
      y -= height;
      const bar = draw(svg, "rect", { x: LEFT + (at + 0.1) * step, y, width: 0.8 * step, height, class: series[kind] });
      draw(bar, "title", {}, `${label}: ${count} ${series[kind]}`);
    });
  });
}

/** @type {(section: Element, curves: [string, number[]][]) => void} */
function lineChart(section, curves) {
  const labels = [0, 25, 50, 75, 90, 100].map((score) => /** @type {[number, string]} */ ([(WIDTH * score) / 100, String(score)]));
  const svg = axes(section, curves.map(([name], at) => [name, `curve${at}`]), "100%", labels);
  curves.forEach(([, shares], at) => {
    const points = shares.map((share, score) => `${LEFT + (WIDTH * score) / 100},${TOP + HEIGHT * (1 - share)}`);
    draw(svg, "polyline", { points: points.join(" "), class: `curve${at}` });
  });
}

/** @type {Block[]} */
const blocks = JSON.parse(document.getElementById("data")?.textContent ?? "[]");
for (const block of blocks.filter(({ bars }) => bars?.length !== 0)) {
  const section = add(document.body, "section");
  if (block.title) add(section, "h2", block.title);
  if (block.note) add(section, "p", block.note);
  for (const [name, value] of block.figures ?? []) {
    section.className = "figures";
    add(section, "div", name).prepend(add(section, "b", value?.toLocaleString("en")));
  }
  if (block.columns && block.rows) table(section, block.columns, block.rows);
  if (block.series && block.bars) barChart(section, block.series, block.bars);
  if (block.curves) lineChart(section, block.curves);
}
