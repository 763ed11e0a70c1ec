// What every view shares. Text only ever enters the page as text nodes, so a name cannot become markup.

export const $ = (selector) => document.querySelector(selector);

export function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export async function api(path, { query = {}, ...options } = {}) {
  const headers = { "X-Streamface": "1", ...(typeof options.body === "string" && { "Content-Type": "application/json" }) };
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, { headers, ...options });
  if (response.ok) return response.json();
  const { detail } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(typeof detail === "string" ? detail : "the request was refused"), { status: response.status });
}

let fading;
export function toast(text, action) {
  $("#toast").replaceChildren(make("span", {}, text), ...(action ? [action] : []));
  $("#toast").hidden = false;
  clearTimeout(fading);
  fading = setTimeout(() => ($("#toast").hidden = true), 7000);
}

const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
export const moment = (seconds) => dates.format(seconds * 1000);
export const capital = (text) => text[0].toUpperCase() + text.slice(1);
export const badge = (word) => make("span", { className: `badge ${word}` }, word);
