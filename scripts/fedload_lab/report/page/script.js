"use strict";
const byId = id => document.getElementById(id);

// Strings become text nodes, so no name is ever read as markup.
function element(tag, attributes, ...children) {
  const isHtml = ["button", "option"].includes(tag);
  const made = isHtml ? document.createElement(tag) : document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

const hints = new ResizeObserver(boxes => {
  for (const {target} of boxes) target.parentNode.classList.toggle("wide", target.scrollWidth > target.clientWidth + 1);
});
document.querySelectorAll("figure > .scroll").forEach(box => hints.observe(box));

function sortBy(header) {
  const body = header.closest("table").tBodies[0], isNumber = header.classList.contains("number");
  const wasSorted = header.ariaSort, sign = (wasSorted ? wasSorted === "descending" : !isNumber) ? 1 : -1;
  const collator = new Intl.Collator("en", {numeric: true});
  const rows = [...body.rows].map(row => [row, row.cells[header.cellIndex].textContent]);
  const value = text => parseFloat(text.replaceAll(",", ""));
  // An empty cell comes last in either order.
  rows.sort(([, a], [, b]) => !a - !b || sign * (isNumber ? value(a) - value(b) : collator.compare(a, b)));
  body.append(...rows.map(([row]) => row));
  for (const other of header.parentNode.cells) other.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  body.closest(".scroll").scrollTop = 0;
}

for (const header of document.querySelectorAll(".sortable th")) {
  header.replaceChildren(element("button", {}, ...header.childNodes));
  header.onclick = () => sortBy(header);
}

// Each series is [its class, its values, and for a band the upper values]. A null breaks a line.
function chart(title, series, ticks) {
  const values = series.flatMap(([, ...lists]) => lists.flat()).filter(value => value !== null), last = series[0][1].length - 1;
  const low = Math.min(0, ...values), span = Math.max(...values) - low || 1;
  const size = [1, 2, 5, 10].map(each => each * 10 ** Math.floor(Math.log10(span / 4))).find(each => span / each <= 4);
  const levels = Array.from({length: 6}, (_, place) => (Math.ceil(low / size) + place) * size).filter(level => level <= low + span);
  const label = level => level.toLocaleString("en", {maximumSignificantDigits: 3});
  const left = 10 + 6.5 * Math.max(...levels.map(level => label(level).length));
  const x = step => (left + (288 - left) * (last ? step / last : 0.5)).toFixed(1), y = value => (150 - 122 * (value - low) / span).toFixed(1);
  const line = list => list.map((value, step) => value === null ? "" : `${list[step - 1] == null ? "M" : "L"}${x(step)},${y(value)}h0`).join("");
  const band = (lows, highs) => lows.map((value, step) => value === null || lows[step - 1] == null ? ""
    : `M${x(step - 1)},${y(lows[step - 1])}V${y(highs[step - 1])}L${x(step)},${y(highs[step])}V${y(value)}Z`).join("");
  return element("svg", {viewBox: "0 0 310 172", role: "img", "aria-label": title},
    element("text", {x: 0, y: 13, "font-weight": "bold"}, title),
    ...levels.flatMap(level => [
      element("line", {x1: left, x2: 288, y1: y(level), y2: y(level)}),
      element("text", {x: left - 5, y: +y(level) + 4, "text-anchor": "end"}, label(level)),
    ]),
    ...ticks.map(([step, text]) => element("text", {x: x(step), y: 166, "text-anchor": "middle"}, text)),
    ...series.map(([name, list, highs]) => element("path", {class: name, d: highs ? band(list, highs) : line(list)})));
}

function showClient({unit, result, clients}, name) {
  const client = clients.get(name);
  for (const row of byId("clients").querySelector("tbody").rows) row.ariaCurrent = row.cells[0].textContent === name ? "true" : null;
  if (!client) {
    byId("picked").textContent = `This page has no curves of ${name}.`;
    return byId("days").replaceChildren();
  }
  const {timezone, naive, scale, first_day, errors, naive_errors, days} = client;
  const scaled = list => list.map(value => value === null ? null : value * scale);
  const date = (place, options) => new Date(Date.parse(first_day) + 864e5 * place).toLocaleDateString("en-GB", {timeZone: "UTC", ...options});
  const dayCharts = days.map(({place, ticks, rmse, reading, forecast, low, high, rival}) => chart(
    `${date(place, {weekday: "short", day: "numeric", month: "short", year: "numeric"})}: RMSE ${rmse.toLocaleString("en", {maximumSignificantDigits: 3})} ${unit}`,
    [...low ? [["band", scaled(low), scaled(high)]] : [], ...rival ? [["naive", scaled(rival)]] : [], ["forecast", scaled(forecast)], ["reading", scaled(reading)]],
    ticks,
  ));
  const dates = [...new Set([0, errors.length >> 1, errors.length - 1])].map(place => [place, date(place, {day: "numeric", month: "short"})]);
  const byDay = [...naive ? [["naive", scaled(naive_errors)]] : [], ["forecast", scaled(errors)]];
  byId("days").replaceChildren(...dayCharts, chart(`RMSE on each day, ${unit}`, byDay, dates));
  byId("picked").textContent = `The worst days of ${name}, in ${unit} and local time (${timezone}). The plain line is the reading, ` +
    `and the blue one is ${result}${days[0].low ? " in its 80% band" : ""}.${naive ? ` The dashed one is ${naive}, its best naive forecast.` : ""}`;
  byId("pick").value = name;
}

async function openExplorer(explorer) {
  const packed = Uint8Array.from(atob(explorer.dataset.days), letter => letter.charCodeAt(0));
  const data = await new Response(new Blob([packed]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  data.clients = new Map(data.clients);
  byId("ids").append(...[...data.clients.keys()].map(value => element("option", {value})));
  byId("pick").oninput = ({target}) => data.clients.has(target.value) && showClient(data, target.value);
  byId("pick").onchange = ({target}) => showClient(data, target.value.trim());
  byId("pick").onfocus = ({target}) => target.select();
  for (const {cells: [cell]} of byId("clients").querySelector("tbody").rows) {
    cell.replaceChildren(element("button", {}, cell.textContent));
    cell.onclick = () => {
      showClient(data, cell.textContent);
      explorer.scrollIntoView({block: "nearest"});
    };
  }
  showClient(data, data.clients.keys().next().value);
}
if (byId("explorer")) openExplorer(byId("explorer"));
