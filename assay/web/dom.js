// Building blocks. Data enters the page only as text nodes and attribute values, never as markup.

// Worst first, which is also the order of the table.
const STATUSES = {
  crashed: { label: "Crashed", sign: "!", failure: true },
  timed_out: { label: "Timed out", sign: "◷", failure: true },
  failed: { label: "Failed", sign: "✕", failure: true },
  flaky: { label: "Flaky", sign: "~" },
  passed: { label: "Passed", sign: "✓" },
  skipped: { label: "Skipped", sign: "»" },
  suppressed: { label: "Suppressed", sign: "–" },
};
Object.values(STATUSES).forEach((status, rank) => (status.rank = rank));

/** element("a.link", {href}, ...children). Nested arrays are flattened, and empty children are left out. */
function element(selector, attributes, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child != null && child !== false) node.append(child);
  return node;
}

const byId = (id) => document.getElementById(id);
const text = (selector, ...children) => element(selector, null, ...children);
const grouped = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;
const statusLabel = (status) => text(`span.status.${status}`, `${STATUSES[status].sign} ${STATUSES[status].label}`);

function duration(seconds) {
  if (seconds == null) return "";
  if (seconds < 1) return `${(seconds * 1000).toFixed(seconds && seconds < 0.01 ? 1 : 0)} ms`;
  if (seconds < 60) return `${seconds.toFixed(2)} s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor((whole % 3600) / 60)} min`;
}

const DATE = { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hour12: false };
const SHORT_DATE = new Intl.DateTimeFormat(undefined, DATE);
const LONG_DATE = new Intl.DateTimeFormat(undefined, { ...DATE, year: "numeric", timeZoneName: "short" });
const moment = (instant, format = SHORT_DATE) => (instant == null ? "" : format.format(new Date(instant)));

function card(heading, ...content) {
  return text("section.card", text("div.row", typeof heading === "string" ? text("h2", heading) : heading), content);
}

const notice = (message) => text("p.quiet", message);

/** columns: [{title, cell(item), kind, sorted}], where kind is the class of the column's cells. */
function table(columns, items, attributesOf = () => null) {
  const kindOf = (column) => (column.kind ? `.${column.kind}` : "");
  const heading = (column) =>
    element(`th${kindOf(column)}`, { scope: "col", "aria-sort": column.sorted }, column.title);
  const row = (item) => element("tr", attributesOf(item), columns.map((c) => text(`td${kindOf(c)}`, c.cell(item))));
  return text("table", text("thead", text("tr", columns.map(heading))), text("tbody", items.map(row)));
}

/** A table of at most `limit` rows, with a word about the rest. */
function limitedTable(columns, items, limit = 200) {
  const rest = items.length > limit && notice(`and ${grouped(items.length - limit)} more; search to narrow the list`);
  return [text("div.scroll", table(columns, items.slice(0, limit))), rest];
}

/** options: [[value, label]] */
function choice(id, label, options, chosen, onChoose) {
  const option = ([value, name]) => element("option", { value, selected: `${value}` === `${chosen}` }, name);
  const select = element("select", { id, onchange: (event) => onChoose(event.target.value) }, options.map(option));
  return text("label", text("span.quiet", label, " "), select);
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}
