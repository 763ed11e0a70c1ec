import { describe } from "./detail.js";
import { $, api, badge, capital, make, moment, toast } from "./page.js";

const PAGE = 50;
const form = $("#filters");
let rows = [], selected = null, shown = null, turn = 0;

function filters() {
  const asked = [...new FormData(form)].filter(([, value]) => value);
  return Object.fromEntries(asked.map(([name, value]) => [name, ["after", "before"].includes(name) ? Date.parse(value) / 1000 : value]));
}

function offer(menu, values) {
  const all = [...new Set([...values, menu.value])].filter(Boolean), chosen = menu.value;
  if (JSON.stringify(all) === JSON.stringify([...menu.options].slice(1).map((option) => option.value))) return;
  menu.replaceChildren(menu.options[0], ...all.map((value) => new Option(value, value)));
  menu.value = chosen;
}

export const offerSources = (names) => offer(form.elements.source, names);

export async function refresh() {
  const mine = ++turn, query = filters(), limit = Math.min(Math.max(rows.length, PAGE), 1000);
  const [page, timeline, people] = await Promise.all([api("sightings", { query: { ...query, limit } }), api("timeline", { query }), api("people")]);
  if (mine !== turn) return;
  rows = page;
  offer(form.elements.person, people);
  $("#more").hidden = rows.length >= timeline.total;
  showTimeline(timeline);
  await select(selected ?? (rows.find((row) => row.person && !row.decision) ?? rows[0])?.id ?? null);
}

function showTimeline({ total, first, step, count, buckets }) {
  const tallest = Math.max(...buckets.map(([, all]) => all));
  const local = (seconds) => new Date((seconds - new Date(seconds * 1000).getTimezoneOffset() * 60) * 1000).toISOString().slice(0, 19);
  $("#bars").replaceChildren(...buckets.map(([index, all, matches]) => {
    const from = first + index * step;
    const bar = make("button", { title: `${moment(from)}: ${all} seen, ${matches} matched`, tabIndex: -1 });
    bar.style.gridColumn = index + 1;
    bar.style.height = `${Math.max(12, (100 * all) / tallest)}%`;
    bar.style.setProperty("--matched", `${matches && Math.max(12, (100 * matches) / all)}%`);
    bar.onclick = () => {
      form.elements.after.value = local(Math.floor(from));
      form.elements.before.value = local(Math.ceil(from + step));
      startOver();
    };
    return bar;
  }));
  const counted = `${total.toLocaleString()} sighting${total === 1 ? "" : "s"}`;
  $("#axis").replaceChildren(...(total ? [moment(first), counted, moment(first + step * count)] : ["", counted, ""]).map((text) => make("span", {}, text)));
}

const items = new Map();
function item(row) {
  const key = JSON.stringify(row);
  if (items.get(row.id)?.key === key) return items.get(row.id).node;
  const picture = row.has_pictures ? make("img", { src: `api/sightings/${row.id}/crop0`, alt: "", loading: "lazy", className: "pixels" }) : make("span", { className: "blank" });
  const when = row.start_time ? moment(row.seen_at) : `at ${row.position}`;
  const words = make("span", { className: "words" }, make("bdi", { className: "name" }, row.person ?? capital(row.verdict)), make("span", { className: "soft" }, when), make("bdi", { className: "soft" }, row.source));
  const node = make("li", {}, make("button", { onclick: () => select(row.id, true) }, picture, words, (row.decision || row.person) && badge(row.decision ?? "unchecked")));
  items.set(row.id, { key, node });
  return node;
}

function showRows() {
  const nodes = rows.map(item), list = $("#rows"), listed = new Set(rows.map((row) => row.id));
  nodes.forEach((node, index) => (node.ariaCurrent = rows[index].id === selected ? "true" : null));
  if (!nodes.length) list.replaceChildren(make("li", { className: "soft empty" }, "No sightings here yet."));
  else if (nodes.length !== list.children.length || nodes.some((node, index) => node !== list.children[index])) list.replaceChildren(...nodes);
  for (const id of items.keys()) if (!listed.has(id)) items.delete(id);
}

export async function select(id, isByHand = false) {
  selected = id;
  showRows();
  if (isByHand) {
    $("#rows [aria-current]")?.scrollIntoView({ block: "nearest" });
    document.body.classList.add("reading");
  }
  const sighting = id && (await api(`sightings/${id}`).catch((error) => (error.status === 404 ? null : Promise.reject(error))));
  if (id !== selected || JSON.stringify(sighting) === JSON.stringify(shown)) return;
  shown = sighting;
  const back = () => document.body.classList.remove("reading");
  if (!sighting) {
    selected = null;
    back();
  }
  $("#detail").replaceChildren(...(sighting ? describe(sighting, { decide, undo, back }) : []));
}

// A decision is always about the sighting on screen, never one that is still loading.
async function decide(decision) {
  if (!shown?.pictures.length || shown.id !== selected) return;
  const { id, person, candidates } = shown;
  await api(`sightings/${id}/decision`, { method: "PUT", body: JSON.stringify({ decision }) });
  toast(`${capital(decision)}: ${person ?? candidates[0]?.person ?? "sighting"}`, make("button", { onclick: undo }, "Undo"));
  await refresh();
}

async function undo() {
  const { sighting } = await api("undo", { method: "POST" });
  toast(sighting ? "Undone" : "Nothing to undo");
  selected = sighting ?? selected;
  await refresh();
}

async function more() {
  const last = rows.at(-1), mine = ++turn;
  const page = await api("sightings", { query: { ...filters(), below_at: last.seen_at, below_id: last.id } });
  if (mine !== turn) return;
  rows = [...rows, ...page];
  $("#more").hidden = page.length < PAGE;
  showRows();
}

async function move(by) {
  const index = rows.findIndex((row) => row.id === selected) + by;
  if (index >= rows.length && !$("#more").hidden) await more();
  if (rows[index]) await select(rows[index].id, true);
}

function startOver() {
  rows = [];
  selected = null;
  return refresh();
}

const KEYS = { y: () => decide("confirmed"), n: () => decide("rejected"), u: undo, j: () => move(1), k: () => move(-1), arrowdown: () => move(1), arrowup: () => move(-1) };
addEventListener("keydown", (event) => {
  const act = KEYS[event.key.toLowerCase()];
  if (!act || $("#sightings").hidden || event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, select")) return;
  event.preventDefault();
  act();
});
form.onchange = startOver;
form.onreset = () => setTimeout(startOver);
form.onsubmit = (event) => event.preventDefault();
$("#more").onclick = more;
