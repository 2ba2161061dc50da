"use strict";
// Users' text reaches the page only as text nodes.
const PAGE = 100;
const PRINTED_WIDTH = 680;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const collator = new Intl.Collator(undefined, { numeric: true });

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const isolated = (text) => element("bdi", {}, text);
const folded = (text) => text.toLowerCase().replace(/\s+/g, " ").trim();
const words = (value) => (Array.isArray(value) ? value.map((member) => data.classes[member]) : [value]);

function chain(members) {
  const parts = words(members).flatMap((name) => [element("i", {}, "\u00a0≺ "), isolated(name)]);
  return element("span", { className: "chain" }, ...parts.slice(1));
}

function cell(value, column) {
  const { digits } = data.columns[column];
  if (digits === null) return element("td", {}, Array.isArray(value) ? chain(value) : isolated(value));
  const text = value === null ? "" : digits ? value.toFixed(digits) : value.toLocaleString("en");
  return element("td", { className: "n" }, text);
}

function rateCell(thousandths) {
  const shade = thousandths / 1000;
  const made = element("td", {}, thousandths ? shade.toFixed(3) : "");
  made.style.background = `rgb(8 69 126 / ${0.03 + 0.97 * shade})`;
  made.style.color = shade > 0.55 ? "white" : "";
  return made;
}

function showConfusion(row) {
  const order = row.values.find(Array.isArray);
  const rates = (member) => data.rates[row.index].slice(member * order.length, (member + 1) * order.length);
  const outside = [...data.classes.keys()].filter((member) => !order.includes(member));
  const alternatives = outside.filter((member) => data.covered.includes(member));
  const members = [...order, ...alternatives, ...outside.filter((member) => !alternatives.includes(member))];
  const heading = (scope, member) => element("th", { scope }, isolated(data.classes[member]));
  const lines = members.map((member, at) => {
    const role = at < order.length ? "" : alternatives.includes(member) ? "alternative" : "uncovered";
    const cells = [heading("row", member), ...rates(member).map(rateCell), element("td", { className: "note" }, role)];
    return element("tr", { className: at === order.length ? "outside" : "" }, ...cells);
  });
  const header = element("tr", {}, element("td", {}), ...order.map((member) => heading("col", member)));
  const table = element("table", {}, element("thead", {}, header), element("tbody", {}, ...lines));
  byId("chosen").replaceChildren(
    element("h3", {}, `Confusion table of #${row.values[0]}`),
    element("p", { className: "note" }, "The share of each true class (rows) that the cascade gives each label (columns)."),
    element("div", { className: "scroll", tabIndex: 0, role: "group", ariaLabel: "Confusion table" }, table),
  );
}

// Each gives a row's place in the results, lowest first, or -1 if it does not match.
function cascadeFilter(text, rows) {
  const known = new Set([...data.classes.map(folded), ...rows.flatMap((row) => row.texts)]);
  const terms = split(text, known, /[,<≺]|--|\s/);
  const tests = [];
  for (let at = 0; at < terms.length; at++) {
    const term = terms[at];
    if (term === "length" && !known.has(term) && terms[at + 1]) {
      const length = Number(terms[++at]);
      tests.push((row) => row.values[1] === length);
    } else if (known.has(term)) tests.push((row) => row.texts.includes(term));
    else if (/^\d+$/.test(term)) tests.push((row) => row.values[1] === Number(term));
    else tests.push((row) => row.texts.some((own) => own.includes(term)));
  }
  // A pasted cascade is found only in its own order, and before the longer ones that hold it.
  const order = /\s(<|≺)\s/.test(text) ? terms.filter((term) => data.classes.some((name) => folded(name) === term)) : [];
  const inOrder = (row) => order.every((name, at) => !at || row.texts.indexOf(order[at - 1]) < row.texts.indexOf(name));
  return (row) => (tests.every((test) => test(row)) && inOrder(row) ? Number(order.length !== row.values[1]) : -1);
}

// A row needs any one of the labels, and any one of the winners, that are asked for.
function labelFilter(text, rows) {
  const winners = new Set(rows.map((row) => row.texts.at(-1)));
  const terms = split(text, new Set(rows.flatMap((row) => row.texts)), /,/);
  const [won, labels] = [true, false].map((wins) => terms.filter((term) => winners.has(term) === wins));
  return ({ texts }) => {
    if (won.length && !won.includes(texts.at(-1))) return -1;
    const own = texts.slice(0, -2);
    if (!labels.length || labels.some((term) => own.includes(term))) return 0;
    if (labels.some((term) => own.some((name) => name.includes(term)))) return 1;
    return labels.some((term) => texts.slice(-2).some((name) => name.includes(term))) ? 2 : -1;
  };
}

// The parts between separators. The longest name that is known stays whole, whatever it holds.
function split(text, known, separator) {
  const pieces = folded(text).split(new RegExp(`(${separator.source})`));
  const terms = [];
  for (let at = 0; at < pieces.length; at += 2) {
    let end = pieces.length;
    while (end > at + 1 && !known.has(pieces.slice(at, end).join("").trim())) end -= 2;
    terms.push(pieces.slice(at, end).join("").trim());
    at = end - 1;
  }
  return terms.filter(Boolean);
}

function explore(table) {
  const rows = data.rows.map((values, index) => {
    const texts = values.filter((_, column) => data.columns[column].digits === null).flatMap(words);
    return { values, index, texts: texts.map(folded) };
  });
  const body = table.tBodies[0];
  let limit = PAGE;
  let chosen = data.rates && rows[0];

  // Only one row is a stop for the Tab key. The arrows move among them.
  function line(row) {
    const made = element("tr", {}, ...row.values.map(cell));
    if (!chosen) return made;
    made.tabIndex = -1;
    made.ariaCurrent = row === chosen;
    made.onclick = () => {
      chosen = row;
      for (const other of body.rows) Object.assign(other, { ariaCurrent: other === made, tabIndex: other === made ? 0 : -1 });
      made.focus();
      showConfusion(row);
    };
    made.onkeydown = (event) => {
      const { previousSibling, nextSibling } = made;
      const moves = { ArrowUp: previousSibling, ArrowDown: nextSibling, Home: body.firstChild, End: body.lastChild };
      const target = { ...moves, Enter: made, " ": made }[event.key];
      if (!target || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      target.click();
    };
    return made;
  }

  function show(most = limit) {
    const text = byId("filter").value.slice(0, 5000);
    const placeOf = (data.rates ? cascadeFilter : labelFilter)(text, rows);
    const placed = rows.map((row) => [placeOf(row), row]).filter(([place]) => place >= 0);
    body.replaceChildren(...placed.sort(([a], [b]) => a - b).slice(0, most).map(([, row]) => line(row)));
    if (chosen && body.rows.length) (body.querySelector("[aria-current=true]") ?? body.rows[0]).tabIndex = 0;
    const [found, all] = [placed, rows].map((some) => some.length.toLocaleString("en"));
    const filtered = text.trim() ? ` match “${text.trim()}”` : " rows";
    byId("shown").textContent = `${found} of ${all}${filtered}${placed.length > most ? `, the first ${most} shown` : ""}`;
    byId("more").hidden = placed.length <= most;
  }

  function showFromTop() {
    limit = PAGE;
    show();
    table.parentElement.scrollTop = 0;
  }

  // Empty cells go last in both directions.
  function sort(header, column) {
    const sign = header.ariaSort === "ascending" ? -1 : 1;
    for (const other of table.tHead.rows[0].cells) other.ariaSort = null;
    header.ariaSort = sign > 0 ? "ascending" : "descending";
    const asText = (a, b) => collator.compare(words(a).join(" "), words(b).join(" "));
    const compare = data.columns[column].digits === null ? asText : (a, b) => a - b;
    rows.sort(({ values: { [column]: a } }, { values: { [column]: b } }) =>
      a === null || b === null ? (a === null) - (b === null) : sign * compare(a, b),
    );
    showFromTop();
  }

  const headers = data.columns.map(({ title, digits }, column) => {
    const header = element("th", { scope: "col", className: digits === null ? "" : "n" }, element("button", {}, title));
    header.onclick = () => sort(header, column);
    return header;
  });
  table.tHead.append(element("tr", {}, ...headers));
  byId("filter").oninput = showFromTop;
  byId("more").onclick = () => {
    const firstNew = limit;
    limit *= 4;
    show();
    const row = body.rows[firstNew];
    row.tabIndex = -1;
    row.focus();
  };
  // After Back, the browser fills the filter in again without a word.
  addEventListener("pageshow", () => setTimeout(show));
  addEventListener("beforeprint", () => show(Infinity));
  addEventListener("afterprint", () => show());
  show();
  if (chosen) showConfusion(chosen);
}

function preparePrinting() {
  const opened = [];
  addEventListener("beforeprint", () => {
    opened.push(...document.querySelectorAll("details:not([open])"));
    for (const part of opened) part.open = true;
    for (const table of document.querySelectorAll("table")) {
      const copy = element("div", { className: "measured" }, table.cloneNode(true));
      table.closest("section, #chosen").append(copy);
      table.style.setProperty("--fit", Math.min(1, PRINTED_WIDTH / copy.firstChild.offsetWidth));
      copy.remove();
    }
  });
  addEventListener("afterprint", () => opened.splice(0).forEach((part) => (part.open = false)));
}

for (const link of document.querySelectorAll(".save")) {
  link.hidden = false;
  link.download = `run-${document.body.dataset.run}-${link.dataset.name}.svg`;
  link.onclick = () => {
    const svg = new XMLSerializer().serializeToString(link.closest("figure").querySelector("svg"));
    link.href = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
  };
}
if (byId("rows")) explore(byId("rows"));
preparePrinting();
