// Everything that moves the view: buttons, keys, dragging, the wheel and the overview.
const shortestView = 200;

function show(from, to) {
  const length = clamp(to - from, shortestView, run.end);
  view.from = clamp((from + to - length) / 2, 0, run.end - length);
  view.to = view.from + length;
  for (const paint of painters) paint();
}

const zoom = (factor, around = (view.from + view.to) / 2) => show(around - (around - view.from) * factor, around + (view.to - around) * factor);
const pan = (share) => show(view.from + (view.to - view.from) * share, view.to + (view.to - view.from) * share);
const hasLoad = run.streams.some((stream) => stream.due.some(Boolean));
const showHome = () => (hasLoad ? show(run.load.from, run.load.to) : show(0, run.end));

function addButton(parent, text, name, onclick) {
  byId(parent).append(Object.assign(element("button", "", text), { type: "button", ariaLabel: name, title: name, onclick }));
}

function addRuler() {
  const rolls = run.plan.find((lane) => lane.name === "roll")?.bars;
  addButton("presets", "Whole run", "Whole run", () => show(0, run.end));
  if (hasLoad) addButton("presets", "Load", "Load", showHome);
  if (rolls) addButton("presets", "Upgrade", "Upgrade", () => show(rolls[0].from - 2000, rolls.at(-1).to + 2000));
  addButton("steps", "←", "Pan left", () => pan(-0.25));
  addButton("steps", "−", "Zoom out", () => zoom(2));
  addButton("steps", "+", "Zoom in", () => zoom(0.5));
  addButton("steps", "→", "Pan right", () => pan(0.25));

  const overview = byId("overview");
  const span = (box, { from, to }) => Object.assign(box.style, { left: `${(100 * from) / run.end}%`, width: `${(100 * (to - from)) / run.end}%` });
  for (const incident of run.incidents) span(overview.appendChild(element("i")), incident);
  overview.onclick = (event) => {
    const at = ((event.clientX - overview.getBoundingClientRect().left) / view.width) * run.end;
    pan((at - (view.from + view.to) / 2) / (view.to - view.from));
  };

  painters.push(() => {
    const { times, decimals } = ticks();
    const labels = times.filter((at) => xOf(at) < view.width - 16).map((at) => {
      const label = element("span", "", clock(at, decimals));
      place(label, at, at);
      return label;
    });
    byId("axis").replaceChildren(...labels);
    byId("range").textContent = `${clock(view.from)} to ${clock(view.to)}`;
    span(byId("window"), view);
  });
}

function timeAt(event) {
  const share = (event.clientX - byId("axis").getBoundingClientRect().left) / view.width;
  return view.from + clamp(share, 0, 1) * (view.to - view.from);
}

function showTip(event) {
  const [tip, cursor] = [byId("tip"), byId("cursor")];
  const track = event.target.closest(".track");
  cursor.hidden = !track;
  place(cursor, timeAt(event), 0);
  tip.textContent = (tips.get(event.target) ?? tips.get(track))?.(timeAt(event)) ?? "";
  tip.hidden = !tip.textContent;
  tip.style.left = "0";
  tip.style.left = Math.max(0, Math.min(event.clientX + 14, document.documentElement.clientWidth - tip.offsetWidth - 8)) + "px";
  tip.style.top = Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 8) + "px";
}

function listen() {
  const [rows, drag] = [byId("rows"), byId("drag")];
  let grabbed;
  const dragged = (event) => [Math.min(grabbed, timeAt(event)), Math.max(grabbed, timeAt(event))];
  const letGo = () => {
    grabbed = undefined;
    drag.hidden = true;
  };
  rows.onpointerdown = byId("axis").onpointerdown = (event) => {
    if (event.button === 0 && event.target.closest(".track")) grabbed = timeAt(event);
  };
  addEventListener("pointermove", (event) => {
    if (grabbed === undefined) return;
    const [from, to] = dragged(event);
    drag.hidden = from === to;
    place(drag, from, to);
  });
  addEventListener("pointerup", (event) => {
    if (grabbed === undefined) return;
    const [from, to] = dragged(event);
    letGo();
    if (xOf(to) - xOf(from) > 5) show(from, to);
  });
  addEventListener("pointercancel", letGo);
  rows.onpointermove = showTip;
  rows.onpointerleave = () => (byId("tip").hidden = byId("cursor").hidden = true);
  rows.ondblclick = (event) => event.target.closest(".track") && showHome();
  rows.addEventListener(
    "wheel",
    (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      zoom(Math.exp(clamp(event.deltaY, -40, 40) / 120), timeAt(event));
    },
    { passive: false },
  );

  const keys = { "+": () => zoom(0.5), "=": () => zoom(0.5), "-": () => zoom(2), ArrowLeft: () => pan(-0.25), ArrowRight: () => pan(0.25), 0: showHome, Escape: clearChoice };
  document.onkeydown = (event) => {
    if (!keys[event.key] || event.target.matches("input, .log") || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  };
}

// fit gives every track the width that is left beside the labels and a scroll bar.
function fit() {
  const timeline = byId("timeline");
  const width = Math.max(100, Math.floor(timeline.clientWidth - parseFloat(getComputedStyle(timeline).getPropertyValue("--label")) - 18));
  const changed = width !== view.width;
  view.width = width;
  timeline.style.setProperty("--track", `${width}px`);
  return changed;
}
