// Small helpers. Elements are only ever built with `element`, so users' text can only be text.
const $ = selector => document.querySelector(selector);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const emit = name => document.dispatchEvent(new Event(name));
const on = (name, handler) => document.addEventListener(name, handler);

for (const one of document.querySelectorAll("[data-only]")) {
  if (!document.body.classList.contains(one.dataset.only)) one.remove();
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function shape(tag, attributes, ...children) {
  const made = document.createElementNS($("#overlay").namespaceURI, tag);
  for (const name in attributes) made.setAttribute(name, attributes[name]);
  made.append(...children);
  return made;
}

// Setting the same text again would make a screen reader repeat it.
function setText(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

// Such as 00:01:05.3
function clock(seconds, decimals = 1) {
  const ms = Math.round(Math.max(0, seconds) * 10 ** decimals) * 10 ** (3 - decimals);
  const hours = String(Math.floor(ms / 3600000)).padStart(2, "0");
  return hours + new Date(ms).toISOString().slice(13, decimals ? 20 + decimals : 19);
}

// `seconds` count as a video's `began` does, by the camera's own clock.
const dateAndTime = seconds => new Date(seconds * 1000).toISOString().slice(0, 19).replace("T", " ");
const zoneOf = video => video.recorded_at?.match(/[+-]\d\d:\d\d$/)?.[0].replace(/^/, " UTC").replace("+00:00", "") ?? "";
const timeOfDay = (video, seconds) => video.began == null ? "" : dateAndTime(video.began + seconds) + zoneOf(video);

// Each name has at most one alert. With no message, it is taken away.
function setAlert(name, message, action) {
  const shown = $(`#alerts [data-name="${name}"]`);
  if ((shown?.firstChild.textContent ?? "") === (message ?? "")) return;
  shown?.remove();
  if (!message) return;
  const alert = element("p", { className: "alert" }, message, action && element("button", action));
  alert.dataset.name = name;
  $("#alerts").append(alert);
}

const dismissal = name => ({ textContent: "Dismiss", onclick: () => setAlert(name) });

function download(url, name) {
  element("a", { href: url, download: name }).click();
}
