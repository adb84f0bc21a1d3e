"use strict";
const token = location.pathname.split("/").pop();
const byId = id => document.getElementById(id);
const PATIENCE_MS = 5000, FEEDERS_MS = 15000, MAX_HEALTHY = 200, MAX_FEEDER_CHARTS = 12;
const STAGES = {
  describe: "clients describe their data", survey: "clients count their samples", moments: "summing the weather's moments",
  train: "training", buffered: "training asynchronously", evaluate: "evaluating", compare: "comparing with the model before",
  finish: "personalizing and scoring", scores: "summing the scores",
};
const STATES = ["not connected", "offline", "left out", "working", "idle"];  // The page lists trouble first.
const STATE_NAMES = {offline: "silent past a deadline", working: "has a task"};
let shown = {id: null, rounds: []};
let feedersDue = 0;
const drawn = {}, seen = new Set();

class VoidLink extends Error {}

// Strings become text nodes, so no name is ever read as markup.
function element(tag, children = [], attributes = {}, space = "http://www.w3.org/1999/xhtml") {
  const made = document.createElementNS(space, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}
const shape = (tag, attributes, ...children) => element(tag, children, attributes, "http://www.w3.org/2000/svg");
const row = (tag, cells) => element("tr", cells.map(cell => element(tag, [cell ?? ""].flat())));
const table = (header, rows) => element("table", [row("th", header), ...rows.map(cells => row("td", cells))]);
const bytes = n => n >= 1e6 ? `${(n / 1e6).toFixed(2)} MB` : n >= 1e3 ? `${(n / 1e3).toFixed(1)} kB` : `${n} B`;
const count = n => n.toLocaleString("en");
const some = names => names.slice(0, 5).join(", ") + (names.length > 5 ? ` and ${count(names.length - 5)} more` : "");
const number = (value, digits = 4) => Math.abs(value) >= 1e7
  ? value.toExponential(digits - 1) : value.toLocaleString("en", {maximumSignificantDigits: digits});

function duration(seconds) {
  const [unit, size] = [["days", 86400], ["h", 3600], ["min", 60]].find(([, size]) => seconds >= 2 * size) ?? ["s", 1];
  return `${Math.floor(seconds / size)} ${unit}`;
}

// A part is redrawn only when it changes, so that a selection survives. The focus returns to the same button.
function redraw(id, content, make) {
  const text = JSON.stringify(content), focused = document.activeElement?.id;
  if (drawn[id] === text) return;
  drawn[id] = text;
  byId(id).replaceChildren(...make());
  if (focused) byId(focused)?.focus({preventScroll: true});
}
const say = (id, text) => redraw(id, text, () => text ? [text] : []);

async function get(path) {
  const answer = await fetch(`../${path}`, {headers: {Authorization: `Bearer ${token}`}, signal: AbortSignal.timeout(PATIENCE_MS)});
  if (answer.status === 401) throw new VoidLink();
  if (!answer.ok) throw new Error(`The server answers with status ${answer.status}.`, {cause: answer});
  return answer.json();
}

// Each point is [x, y], or [x, y, low, high] with a band. The left margin grows with the labels.
function chart(title, points, ticks, across) {
  const values = points.flatMap(point => point.slice(1)), first = ticks[0][0], last = ticks.at(-1)[0];
  const [least, most] = [Math.min(...values), Math.max(...values)], margin = (most - least || Math.abs(most) || 1) / 10;
  const low = least < 0 ? least - margin : Math.max(least - margin, 0), high = most + margin;
  const digits = Math.min(Math.max(Math.ceil(Math.log10(Math.max(high, -low) / (high - low))) + 2, 3), 8);
  const levels = [0, 1, 2, 3].map(part => low + (high - low) * part / 3);
  const left = 12 + 7.5 * Math.max(...levels.map(value => number(value, digits).length));
  const x = at => left + 4 + (376 - left) * (last > first ? (at - first) / (last - first) : 0.5);
  const y = value => 170 - 140 * (value - low) / (high - low);
  const path = (part, list = points) => list.map(point => `${x(point[0])},${y(point[part])}`).join(" ");
  return shape("svg", {viewBox: "0 0 400 210", role: "img", "aria-label": title},
    shape("text", {x: 0, y: 14, "font-weight": "bold"}, title),
    ...levels.flatMap(value => [
      shape("line", {x1: left, x2: 384, y1: y(value), y2: y(value)}),
      shape("text", {x: left - 6, y: y(value) + 4, "text-anchor": "end"}, number(value, digits)),
    ]),
    ...[...new Map(ticks)].map(([at, label]) => shape("text", {x: x(at), y: 188, "text-anchor": "middle"}, label)),
    shape("text", {x: (left + 384) / 2, y: 205, "text-anchor": "middle"}, across),
    points[0].length > 2 ? shape("polygon", {points: `${path(2)} ${path(3, points.toReversed())}`})
      : shape("circle", {cx: x(points.at(-1)[0]), cy: y(points.at(-1)[1]), r: 3.5}),
    shape("polyline", {points: path(1)}));
}

function roundCharts() {
  let total = 0;
  const last = shown.rounds.length, ticks = [1, Math.ceil(last / 2), last].map(round => [round, round]);
  const errors = shown.rounds.filter(each => each.rmse != null).map(each => [each.round, each.rmse]);
  const moved = shown.rounds.map(each => [each.round, total += each.bytes_up + each.bytes_down]);
  const [unit, size] = total < 1e6 ? ["kB", 1e3] : ["MB", 1e6];
  return [[`Validation RMSE, ${shown.rounds[0]?.unit}`, errors], [`Bytes of the rounds so far, ${unit}`, moved.map(([round, sum]) => [round, sum / size])]]
    .filter(([, points]) => points.length).map(([title, points]) => chart(title, points, ticks, "round"));
}

function roundLog(log) {
  const absent = log.absent, error = log.rmse == null ? "not evaluated" : `RMSE ${log.rmse.toFixed(4)} ${log.unit}`;
  const missing = Object.keys(absent).length ? `, ${Object.keys(absent).length} absent` : "";
  const line = `Round ${log.round}: ${log.clients.length} trained${missing}, ${error}, ` +
    `up ${bytes(log.bytes_up)}, down ${bytes(log.bytes_down)}, ${log.seconds.toFixed(1)} s`;
  const details = element("details", [element("summary", [line])]);
  details.addEventListener("toggle", () => {
    const parts = new Map(Object.entries(log.by_client)), reasons = new Map(Object.entries(absent));
    const rows = [...new Set([...parts.keys(), ...reasons.keys()])].sort().map(client => {
      const part = parts.get(client) ?? {bytes_up: 0, bytes_down: 0}, timing = part.timing;
      return [client, reasons.get(client), part.loss?.toFixed(4), part.rmse?.toFixed(4), bytes(part.bytes_up), bytes(part.bytes_down),
        timing?.computing.toFixed(2), timing?.transfer.toFixed(2), timing?.waiting.toFixed(2)];
    });
    const header = ["client", "absence", "loss", `RMSE, ${log.unit}`, "up", "down", "computing, s", "transfer, s", "waiting, s"];
    details.append(element("div", [table(header, rows)], {class: "scroll"}));
  }, {once: true});
  return details;
}

function describe({run, stage, round, planned_rounds, tasks, waiting, queued_behind}) {
  if (queued_behind) return `It is queued behind run ${queued_behind}.`;
  if (!stage) return `It is ${run.status}. ${run.error ?? ""}`;
  const activity = stage.replace(/^(masked|private)_/, "");
  const where = ["train", "buffered", "evaluate"].includes(activity) ? `Round ${round} of ${planned_rounds}` : round ? "After the rounds" : "Opening";
  return `${where}: ${STAGES[activity] ?? "summing the feeders"}. ${count(tasks - waiting)} of ${count(tasks)} clients have answered.`;
}

function describeWait({waiting, waiting_for, seconds_left}, clients) {
  if (!waiting_for.length) return "";
  const absent = new Set(clients.filter(client => !client.is_connected).map(client => client.name));
  const names = waiting_for.toSorted((a, b) => absent.has(b) - absent.has(a)).map(name => absent.has(name) ? `${name} (not connected)` : name);
  return `Waiting for ${waiting > names.length ? `${count(waiting)} clients` : some(names)}. The deadline is in ${duration(seconds_left)}.`;
}

function showRun(progress, {clients, is_pilot}) {
  const {run, verdict, left_out} = progress, server = is_pilot ? ` --server ${location.origin}` : "";
  const title = `Run ${run.id}${[run.preset, run.folder].filter(Boolean).map(part => `, ${part}`).join("")}`;
  const byReason = Map.groupBy(Object.keys(left_out), client => left_out[client].replace(/\.$/, ""));
  const commands = ["logs", {complete: "collect", canceled: ""}[run.status] ?? "cancel"].filter(Boolean);
  say("title", title);
  say("now", describe(progress));
  say("waiting", describeWait(progress, clients));
  say("verdict", verdict?.text);
  byId("verdict").className = verdict?.is_bad ? "bad" : "";
  say("left-out", [...byReason].map(([why, names]) => `Left out: ${some(names)}: ${why}.`).join(" "));
  say("announcement", `Run ${run.id} is ${run.status}. ${verdict?.text ?? run.error ?? ""}`);
  const lines = commands.map(name => `fedload ${name} ${run.id}${server}`);
  if (run.status === "stopped" && run.can_resume && run.folder) lines.splice(1, 0, "fedload resume FOLDER    # the run's folder");
  redraw("commands", lines, () => [element("pre", [lines.join("\n")])]);
  for (const log of progress.rounds) {
    shown.rounds.push(log);
    byId("rounds").prepend(roundLog(log));
  }
  redraw("charts", [run.id, shown.rounds.length], roundCharts);
}

function showFleet(clients) {
  const groups = Map.groupBy(clients, client => client.state), connected = clients.filter(client => client.is_connected).length;
  const others = STATES.slice(1).filter(state => groups.has(state)).map(state => `${STATE_NAMES[state] ?? state}: ${count(groups.get(state).length)}`);
  say("fleet", `Clients: ${count(connected)} of ${count(clients.length)} connected` +
    (groups.has("offline") ? `, ${count(groups.get("offline").length)} of them silent past a deadline` : ""));
  const sorted = STATES.flatMap(state => groups.get(state) ?? []);
  const listed = sorted.slice(0, MAX_HEALTHY + sorted.filter(client => !["working", "idle"].includes(client.state)).length);
  const cards = listed.map(({name, role, state, reason, seconds_silent}) => [
    state, name, `${STATE_NAMES[state] ?? state}${reason ? `: ${reason}` : ""}`, `${role}ing client`,
    seconds_silent == null ? "not heard since the server started" : seconds_silent < 10 ? "heard just now" : `heard ${duration(10 * Math.floor(seconds_silent / 10))} ago`,
  ]);
  redraw("clients", [cards, others], () => [
    ...cards.map(([state, name, ...facts]) => element("div", [
      element("strong", [name]), ...facts.map((fact, place) => element(place ? "small" : "p", [fact], {style: "margin: 0"})),
    ], {class: state.replace(" ", "-")})),
    ...listed.length < sorted.length ? [element("div", [`${count(sorted.length - listed.length)} more. In all, ${others.join(", ")}.`], {class: "idle"})] : [],
  ]);
}

function showRuns({runs, headlines}, id) {
  redraw("runs", [runs, headlines, id], () => [table(["run", "status", "submitted, UTC"], runs.toReversed().map(run => {
    const button = element("button", [run.id], {id: `run-${run.id}`, ...run.id === id ? {"aria-current": "true"} : {}});
    // The address holds the choice, so that it outlasts a reload. Choosing the open run follows the queue again.
    button.onclick = () => history.replaceState(null, "", run.status === "running" ? location.pathname : `#${run.id}`);
    return [
      [button, element("small", [[run.preset, run.folder].filter(Boolean).join(", ")])],
      [run.status, element("small", [headlines[run.id] ?? ""])],
      run.submitted.replace("T", " ").slice(0, -4),
    ];
  }))]);
}

async function showFeeders({schedule, timezone}) {
  if (Date.now() < feedersDue) return;
  const {feeders} = schedule ? await get(`schedules/${schedule}/feeders`) : {feeders: []};
  feedersDue = schedule ? Date.now() + FEEDERS_MS : 0;
  const clock = time => new Date(1000 * time).toLocaleTimeString("en-GB", {timeZone: timezone.replace(/^UTC(?=[+-])/, ""), timeStyle: "short"});
  const rows = feeders.map(({feeder, forecast, problem, recent_errors}) => [
    [feeder, element("small", [problem ? ` ${problem}` : ""])], forecast?.day, forecast && `${number(forecast.peak)} ${forecast.unit}`,
    forecast?.chance_above_rating == null ? "" : `${(100 * forecast.chance_above_rating).toFixed(0)}% over ${number(forecast.rating)}`,
    recent_errors && `${number(recent_errors.rmse.feeder, 3)} in ${recent_errors.days} days`,
  ]);
  const riskiest = feeders.flatMap(each => each.forecast ?? []).sort((a, b) => (b.chance_above_rating ?? 0) - (a.chance_above_rating ?? 0));
  redraw("feeders", feeders, () => feeders.length ? [
    element("h2", ["The schedule's latest feeder forecasts"]),
    element("div", [table(["feeder", "day", "expected peak", "chance of passing its rating", "recent RMSE"], rows)], {class: "scroll"}),
    element("div", riskiest.slice(0, MAX_FEEDER_CHARTS).map(({feeder, day, unit, times, values}) => chart(
      `${feeder}, ${unit}, with its 80% band`,
      times.map((time, step) => [time, ...["feeder", "feeder-lo-80", "feeder-hi-80"].map(name => values[name][step])]),
      [0, 0.25, 0.5, 0.75, 1].map(part => times[Math.min(Math.floor(part * times.length), times.length - 1)]).map(time => [time, clock(time)]),
      `${day}, ${timezone}`,
    )), {class: "charts"}),
  ] : []);
}

// With no choice made, the page follows the run under way, and stays on it when it ends.
function runToShow(runs) {
  const withId = id => runs.find(run => run.id === id);
  const begun = runs.filter(run => !["queued", "canceled"].includes(run.status));
  const unseen = begun.findLast(run => !seen.has(run.id));  // A short run may begin and end between two looks.
  for (const run of begun) seen.add(run.id);
  return (withId(location.hash.slice(1)) ?? runs.find(run => run.status === "running") ?? unseen ?? withId(shown.id) ?? runs.at(-1))?.id;
}

async function refresh() {
  const overview = await get("overview"), id = runToShow(overview.runs);
  const progress = id && await get(`runs/${id}?after=${id === shown.id ? shown.rounds.length : 0}`);
  if (id !== shown.id) {
    shown = {id, rounds: []};
    byId("rounds").replaceChildren();
  }
  showFleet(overview.clients);
  showRuns(overview, id);
  if (progress) showRun(progress, overview);
  else say("now", "No run has been submitted yet.");
  await showFeeders(overview);
  return progress?.trouble ?? "";
}

async function follow(answered) {
  try {
    say("trouble", await refresh());
    answered = new Date();
    byId("main").className = "";
  } catch (error) {
    if (error instanceof VoidLink) {
      byId("main").remove();
      say("announcement", "");
      return say("trouble", "This link is void. `fedload open` gives a new one.");
    }
    const age = answered ? ` What is shown is from ${answered.toLocaleTimeString()}.` : "";
    say("trouble", `${error.cause ? error.message : "The server does not answer."}${age} This page keeps trying.`);
    byId("main").className = "stale";
  }
  setTimeout(follow, 1000, answered);
}
follow();
