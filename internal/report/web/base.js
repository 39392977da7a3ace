// The page's scripts are joined into one. The run's text reaches the page only as text nodes and attribute values.
const byId = (id) => document.getElementById(id);
const run = JSON.parse(byId("data").textContent);

// The stretch of the run on show, in milliseconds. Every row draws itself from it.
const view = { from: 0, to: run.end, width: 600 };
const painters = [];

// What the tooltip says of an element, given the time under the pointer.
const tips = new WeakMap();

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const xOf = (at) => ((at - view.from) / (view.to - view.from)) * view.width;
const count = (n) => n.toLocaleString("en-US");

// place clips to just beyond the track, since a day zoomed to a second is wider than a browser can lay out.
function place(box, from, to) {
  const left = clamp(xOf(from), -2, view.width + 2);
  box.style.left = left + "px";
  if (to > from) box.style.width = clamp(xOf(to), -2, view.width + 2) - left + "px";
}

// clock counts from the start of the upgrade, as the evidence does.
function clock(at, decimals = 1) {
  const scale = 10 ** decimals;
  const seconds = Math.round((Math.abs(at - run.zero) / 1000) * scale) / scale;
  const sign = at < run.zero ? "−" : "+";
  if (seconds < 600) return `${sign}${seconds.toFixed(decimals)}s`;
  const rest = (seconds % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  const minutes = String(Math.floor(seconds / 60) % 60).padStart(2, "0");
  return `${sign}${Math.floor(seconds / 3600)}:${minutes}:${rest}`;
}

function duration(ms) {
  const [size, unit] = ms >= 7200e3 ? [3600e3, "h"] : ms >= 120e3 ? [60e3, "min"] : ms >= 1000 ? [1000, "s"] : [1, "ms"];
  return `${Number((ms / size).toPrecision(3))} ${unit}`;
}

// indexAt finds the last of some rising times that is not after a time, or -1.
function indexAt(times, at) {
  let low = 0;
  for (let high = times.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (times[middle] <= at) low = middle + 1;
    else high = middle;
  }
  return low - 1;
}

// The axis counts in round steps from the start of the upgrade.
function ticks() {
  const steps = [10, 20, 50, 100, 200, 500, ...[1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200].map((s) => s * 1000)];
  const least = ((view.to - view.from) * 84) / view.width;
  const step = steps.find((each) => each >= least) ?? Math.ceil(least / 86400e3) * 86400e3;
  const times = [];
  for (let at = run.zero + Math.ceil((view.from - run.zero) / step) * step; at <= view.to; at += step) times.push(at);
  return { times, decimals: step < 100 ? 2 : step < 1000 ? 1 : 0 };
}

function addRow(parent, className, ...label) {
  const row = element("div", `row ${className}`, element("div", "label", ...label), element("div", "track"));
  row.firstChild.title = label.map((part) => part.textContent ?? part).join(" ");
  parent.append(row);
  return row;
}

function addHeading(title, ...rest) {
  byId("rows").append(element("div", "heading", element("h3", "", title), ...rest));
}

function legendKey(className, name, colour) {
  const key = element("i", `key ${className}`);
  if (colour) key.style.setProperty("--colour", `var(${colour})`);
  return element("span", "", key, name);
}

// reveal scrolls one box, and leaves the page where it is.
function reveal(box, child) {
  if (child.offsetTop < box.scrollTop || child.offsetTop + child.offsetHeight > box.scrollTop + box.clientHeight) {
    box.scrollTop = child.offsetTop - (box.clientHeight - child.offsetHeight) / 2;
  }
}
