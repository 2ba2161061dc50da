"use strict";
// Users' text reaches the page only as text nodes.
const PAGE = 100;
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const collator = new Intl.Collator(undefined, { numeric: true });

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const isolated = (text) => element("bdi", {}, text);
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
    element("div", { className: "scroll" }, table),
  );
}

function explore(table) {
  const rows = data.rows.map((values, index) => {
    const texts = values.filter((_, column) => data.columns[column].digits === null).flatMap(words);
    return { values, index, texts: texts.map((text) => text.toLowerCase()) };
  });
  const known = new Set(data.classes ? rows.flatMap((row) => row.texts) : []);
  let limit = PAGE;
  let chosen = data.rates && rows[0];

  // A class's whole name finds that class alone, so that 1 does not find 10. Names may hold commas.
  function matcher() {
    const whole = byId("filter").value.trim().toLowerCase();
    const terms = known.has(whole) ? [whole] : whole.split(",").map((term) => term.trim());
    const has = (row, term) => row.texts.some((text) => (known.has(term) ? text === term : text.includes(term)));
    return (row) => terms.every((term) => has(row, term));
  }

  function line(row) {
    const made = element("tr", {}, ...row.values.map(cell));
    if (!chosen) return made;
    made.tabIndex = 0;
    made.ariaCurrent = row === chosen;
    made.onclick = () => {
      chosen = row;
      for (const other of table.tBodies[0].rows) other.ariaCurrent = other === made;
      showConfusion(row);
    };
    made.onkeydown = (event) => event.key === "Enter" && made.click();
    return made;
  }

  function show() {
    const matching = rows.filter(matcher());
    table.tBodies[0].replaceChildren(...matching.slice(0, limit).map(line));
    const [found, all] = [matching, rows].map((some) => some.length.toLocaleString("en"));
    byId("shown").textContent = `${found} of ${all}${matching.length > limit ? `, the first ${limit} shown` : ""}`;
    byId("more").hidden = matching.length <= limit;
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
    show();
  }

  const headers = data.columns.map(({ title, digits }, column) => {
    const header = element("th", { scope: "col", className: digits === null ? "" : "n" }, element("button", {}, title));
    header.onclick = () => sort(header, column);
    return header;
  });
  table.tHead.append(element("tr", {}, ...headers));
  byId("filter").oninput = () => {
    limit = PAGE;
    show();
  };
  byId("more").onclick = () => {
    limit *= 4;
    show();
  };
  show();
  if (chosen) showConfusion(chosen);
}

for (const link of document.querySelectorAll(".save")) {
  link.hidden = false;
  link.onclick = () => {
    const svg = new XMLSerializer().serializeToString(link.closest("figure").querySelector("svg"));
    link.href = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
  };
}
if (byId("rows")) explore(byId("rows"));
