import { $, api, make, toast } from "./page.js";

const MOST_SHOWN = 200;
const form = $("#add");
let people = [];

export async function refresh(canEdit = true) {
  $("#fixed").hidden = canEdit;
  form.hidden = !canEdit;
  if (!canEdit) return;
  if (!people.length) $("#people").replaceChildren(make("p", { className: "soft" }, "Checking the photos…"));
  people = await api("watchlist");
  show();
}

function show() {
  const wanted = form.elements.find.value.toLowerCase(), hasProblem = (person) => Boolean(person.twin) || person.photos.some((photo) => photo.problem);
  const found = people.filter((person) => person.name.toLowerCase().includes(wanted)).sort((a, b) => hasProblem(b) - hasProblem(a));
  const rest = found.length > MOST_SHOWN ? `And ${found.length - MOST_SHOWN} more: type a name to find them.` : found.length ? "" : "No one here.";
  $("#people").replaceChildren(...found.slice(0, MOST_SHOWN).map(card), make("p", { className: "soft" }, rest));
}

function card({ name, twin, photos }) {
  const picker = make("input", { type: "file", accept: "image/*,.heic", multiple: true, hidden: true, onchange: () => add(name, picker.files) });
  const figure = (photo) => make("figure", { className: photo.refused ? "refused" : "" },
    make("img", { src: `api/watchlist/${photo.key}`, alt: "", loading: "lazy", onerror: (event) => event.target.remove() }),
    make("figcaption", {}, make("bdi", {}, photo.file), photo.problem && make("span", { className: "problem" }, `${photo.refused ? "Refused" : "Weak"}: ${photo.problem}`)),
    make("button", { onclick: () => remove({ person: name, key: photo.key }, `Delete the file ${photo.file}?`) }, "Remove photo"));
  return make("section", {},
    make("h2", {}, make("bdi", {}, name)),
    twin && make("p", { className: "problem" }, "The same face as ", make("bdi", {}, twin), ", so neither will be named."),
    make("div", { className: "photos" }, photos.map(figure)),
    make("div", { className: "actions" }, picker,
      make("button", { onclick: () => picker.click() }, "Add photos"),
      make("button", { onclick: () => remove({ person: name }, `Delete every photo of ${name} from the watchlist?`) }, "Remove person")));
}

async function add(person, files) {
  const refusals = [];
  for (const file of files) await api("watchlist", { method: "POST", query: { person }, body: file }).catch((error) => refusals.push(`${file.name}: ${error.message}`));
  toast(refusals.join("; ") || `Added to ${person}`);
  await refresh();
  return !refusals.length;
}

async function remove(query, question) {
  if (!confirm(question)) return;
  await api("watchlist", { method: "DELETE", query });
  await refresh();
}

form.elements.find.oninput = show;
form.onsubmit = async (event) => {
  event.preventDefault();
  if (await add(form.elements.person.value, form.elements.photos.files)) form.reset();
};
