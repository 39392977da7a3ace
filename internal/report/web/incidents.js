// The list of incidents, their lane, and the one that is chosen.
const incidentButtons = [];
let incidentBars = [];
let chosen;

function addIncidents() {
  if (!run.incidents.length) return;
  byId("incidents").hidden = false;
  byId("incidents-title").append(" ", element("span", "hint", count(run.incidents.length)));
  const list = byId("incident-list");
  run.incidents.forEach((incident, i) => {
    const button = element(
      "button", "incident",
      element("span", "at", clock(incident.from)),
      element("b", "", incident.cause),
      element("small", "", element("i", `key ${incident.class}`), [incident.symptoms, incident.origin, incident.stream, incident.pod].filter(Boolean).join(" · ")),
    );
    // The list is one stop for the tab key; the arrows move within it.
    Object.assign(button, { type: "button", ariaPressed: "false", tabIndex: i ? -1 : 0, onclick: () => toggle(i) });
    button.onkeydown = (event) => {
      const next = { ArrowDown: i + 1, ArrowUp: i - 1, Home: 0, End: run.incidents.length - 1 }[event.key];
      if (!incidentButtons[next]) return;
      event.preventDefault();
      incidentButtons[next].focus();
      choose(next);
    };
    incidentButtons.push(button);
    list.append(element("li", "", button));
  });
  describeNone();

  const bars = run.incidents.map(({ from, to, symptoms, cause, stream }) => ({ from, to, kind: "event", label: `${stream}: ${symptoms}, ${cause}` }));
  const row = addRow(byId("rows"), "lane", "incidents");
  const lane = addBars(row, bars, () => "", (bar) => bar.label);
  incidentBars = lane.boxes;
  // Incidents that overlap go on levels of their own, as far as there are levels.
  const levelEnds = [];
  incidentBars.forEach((box, i) => {
    let level = levelEnds.findIndex((end) => end < bars[i].from - 500);
    if (level < 0) level = levelEnds.length < 6 ? levelEnds.length : levelEnds.indexOf(Math.min(...levelEnds));
    levelEnds[level] = bars[i].to;
    box.style.top = `${7 + level * 10}px`;
    box.onclick = () => toggle(i);
  });
  row.lastChild.style.height = `${12 + levelEnds.length * 10}px`;
  painters.push(lane.paint, () => {
    byId("band").hidden = !chosen || chosen.to < view.from || chosen.from > view.to;
    if (chosen) place(byId("band"), chosen.from, chosen.to + 1);
  });
}

const describeNone = () => byId("detail").replaceChildren(element("p", "hint", "Choose an incident to see its evidence and its pod."));
const toggle = (index) => (run.incidents[index] === chosen ? clearChoice() : choose(index));

function mark(index) {
  chosen = run.incidents[index];
  incidentButtons.forEach((button, i) => {
    Object.assign(button, { ariaPressed: String(i === index), tabIndex: i === Math.max(index, 0) ? 0 : -1 });
    incidentBars[i].classList.toggle("chosen", i === index);
  });
  for (const [uid, row] of podRows) row.classList.toggle("chosen", uid === chosen?.podUID);
}

function clearChoice() {
  if (!chosen) return;
  mark(-1);
  describeNone();
  showHome();
  history.replaceState(null, "", location.pathname + location.search);
}

function choose(index) {
  mark(index);
  describe(chosen);
  // The margin is a share of the load, so that a short run zooms in as a long one does.
  const length = chosen.to - chosen.from;
  const room = Math.max(0, run.load.to - run.load.from - length);
  const margin = Math.min(Math.max(2000, length / 3), room / 4);
  show(chosen.from - margin, chosen.to + margin);
  reveal(byId("incident-list"), incidentButtons[index]);
  const row = podRows.get(chosen.podUID);
  if (row) {
    reveal(byId("pods"), row);
    if (getComputedStyle(byId("incidents")).position === "sticky") row.scrollIntoView({ block: "nearest" });
  }
  history.replaceState(null, "", `#incident-${index + 1}`);
}

const origins = {
  inherited: "inherited: the old release's, and no candidate could prevent it",
  candidate: "candidate: the new release's",
  fault: "fault: one that this run injected",
};

function describe(incident) {
  const link = { conntrack: "by conntrack", "identity-header": "by its identity header", timing: "by timing only" }[incident.link];
  const facts = [
    ["failed", `${incident.symptoms} (${incident.class})`],
    ["stream", incident.stream],
    ["when", [`${clock(incident.from)} to ${clock(incident.to)}`, incident.phase].filter(Boolean).join(", ")],
    ["pod", incident.pod && [incident.pod, link].filter(Boolean).join(", ")],
    ["origin", origins[incident.origin]],
    ["at fault", incident.release && `release ${incident.release}`],
  ].filter(([, value]) => value);
  const parts = [
    element("h3", "", incident.cause),
    element("dl", "", ...facts.flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)])),
    element("h4", "", "Evidence"),
    element("ul", "", ...incident.evidence.map((text) => element("li", "", text))),
  ];
  if (incident.fix) parts.push(element("p", "fix", element("b", "", "Fix: "), incident.fix));
  if (incident.logs.length) parts.push(element("h4", "", "Logs"), ...incident.logs.flatMap(logExcerpt));
  if (incident.requestIDs.length) parts.push(element("h4", "", "First request IDs"), element("div", "ids", ...incident.requestIDs.map((id) => element("div", "", id))));
  const detail = byId("detail");
  detail.replaceChildren(...parts);
  detail.scrollTop = 0;
  for (const log of detail.querySelectorAll(".log")) {
    // With no line that names a request, the last one before the incident says most, such as that SIGTERM came.
    const since = log.querySelector(".since");
    const line = log.querySelector(".names") ?? (since ? (since.previousSibling ?? since) : log.lastChild);
    log.scrollTop = line.offsetTop - line.offsetHeight;
  }
}

function logExcerpt({ path, lines }) {
  const name = element("p", "path", path);
  if (!lines.length) return [name];
  const rows = lines.map(({ at, text, names }) => element("div", names ? "names" : at >= chosen.from ? "since" : "", element("time", "", at === undefined ? "" : clock(at, 3)), text));
  return [name, Object.assign(element("div", "log", ...rows), { tabIndex: 0 })];
}
