import { $, api, badge, capital, make, moment, toast } from "./page.js";
import * as sightings from "./sightings.js";
import * as watchlist from "./watchlist.js";

const STATES = {
  opened: ["up", "watching"], returned: ["up", "watching"], recovered: ["up", "watching"],
  behind: ["slow", "dropping frames"], damaged: ["slow", "damaged frames"], dropped: ["down", "down"],
  failed: ["down", "failed"], silent: ["down", "no watch running"], ended: ["off", "stopped"],
};
const FILE_STATES = { opened: ["slow", "being scanned"], ended: ["off", "scanned"], failed: ["down", "failed"] };
const views = { sightings: sightings.refresh, watchlist: () => watchlist.refresh(state.can_edit), decisions: showDecisions };
const view = () => (location.hash.slice(1) in views ? location.hash.slice(1) : "sightings");
let state = {};

async function showDecisions() {
  const rows = (await api("decisions")).map((entry) => {
    const open = make("a", { href: "#sightings", onclick: () => sightings.select(entry.sighting, true) }, make("bdi", {}, entry.person ?? capital(entry.verdict)));
    const what = entry.undoes ? `undid “${entry.previous}”` : badge(entry.decision);
    return make("tr", {}, [moment(entry.made_at), what, open, entry.source].map((cell) => make("td", {}, cell)));
  });
  $("#decisions tbody").replaceChildren(...(rows.length ? rows : [make("tr", {}, make("td", { colSpan: 4, className: "soft" }, "No decisions yet."))]));
}

function showCameras(sources) {
  const files = sources.filter((each) => !each.live).slice(0, 3);
  $("#cameras").replaceChildren(...[...sources.filter((each) => each.live), ...files].map((source) => {
    const [kind, words] = (source.live ? STATES : FILE_STATES)[source.state];
    return make("li", { className: kind, title: source.message ?? "" }, make("bdi", {}, source.source), make("span", { className: "soft" }, words));
  }));
}

function showView() {
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== view();
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${view()}` ? "page" : null;
  return views[view()]();
}

async function poll() {
  try {
    const before = state;
    state = await api("state");
    showCameras(state.sources);
    sightings.offerSources(state.sources.map((each) => each.source));
    if (!before.revision) await showView();
    else if (before.revision !== state.revision && view() !== "watchlist") await views[view()]();
  } catch {
    $("#cameras").replaceChildren(make("li", { className: "down" }, "The review server does not answer"));
  }
  setTimeout(poll, 1500);
}

addEventListener("hashchange", showView);
addEventListener("unhandledrejection", (event) => toast(`That did not work: ${event.reason.message}`));
poll();
