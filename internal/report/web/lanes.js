// Lanes of bars: the plan, and a lane for each pod.
const moments = new Set(["warning", "problem", "crash", "exit"]);

function addBars(row, bars, text, tip) {
  const boxes = bars.map((bar) => {
    const isMoment = moments.has(bar.kind);
    const box = element("div", `bar ${bar.kind}${isMoment ? " mark" : ""}`, isMoment ? "" : text(bar));
    const when = bar.to > bar.from ? `${clock(bar.from, 2)} to ${clock(bar.to, 2)} (${duration(bar.to - bar.from)})` : clock(bar.from, 2);
    box.setAttribute("role", "img");
    box.setAttribute("aria-label", `${tip(bar)}, ${when}`);
    tips.set(box, () => `${tip(bar)}\n${when}`);
    return box;
  });
  row.lastChild.append(...boxes);
  const paint = () => {
    bars.forEach((bar, i) => {
      boxes[i].hidden = bar.to < view.from || bar.from > view.to;
      if (boxes[i].hidden) return;
      place(boxes[i], bar.from, bar.to);
      // A letter or two of a label is only noise.
      boxes[i].style.fontSize = !moments.has(bar.kind) && parseFloat(boxes[i].style.width || 0) < 40 ? "0" : "";
    });
  };
  return { boxes, paint };
}

function addPlan() {
  for (const lane of run.plan) {
    const label = (bar) => bar.label ?? "";
    painters.push(addBars(addRow(byId("rows"), "lane", lane.name), lane.bars, label, label).paint);
  }
}

// A rollback returns to a version, and so to its colour.
const releaseColour = (release) =>
  release < 0 ? "--release-none" : `--release-${Math.max(0, run.versions.indexOf(run.versions[release])) % 4}`;
const podRows = new Map();

function addPods() {
  if (!run.pods.length) return;
  const filter = element("input");
  Object.assign(filter, { type: "search", id: "filter", placeholder: "Filter by name", ariaLabel: "Filter pods by name", oninput: () => paint() });
  const tally = element("span");
  const versions = [...new Set(run.versions)].map((version) => legendKey("ready", version, releaseColour(run.versions.indexOf(version))));
  if (run.pods.some((pod) => pod.release < 0)) versions.push(legendKey("ready", "not the chart's", releaseColour(-1)));
  const states = ["starting", "ready", "terminating", "finished", "crashed", "exit"].map((state) => legendKey(state, state));
  addHeading("Pods", filter, tally, element("span", "space"), ...versions, element("span", "", "·"), ...states);

  const list = element("div");
  Object.assign(list, { id: "pods", tabIndex: 0, role: "group", ariaLabel: "Pods" });
  byId("rows").append(list);
  const lanes = run.pods.map((pod) => {
    const version = run.versions[pod.release] ?? "";
    // The end of a name is what tells pods apart.
    const row = addRow(list, "lane pod", element("span", "head", pod.name.slice(0, -8)), element("span", "tail", pod.name.slice(-8)));
    row.firstChild.title = row.dataset.pod = pod.name;
    row.style.setProperty("--colour", `var(${releaseColour(pod.release)})`);
    row.classList.toggle("installed", pod.release < 0 || releaseColour(pod.release) === releaseColour(0));
    podRows.set(pod.uid, row);
    const title = version ? `${pod.name} (${version})` : pod.name;
    const text = (bar) => (bar.kind === "ready" ? version : "");
    const bars = addBars(row, pod.bars, text, (bar) => `${title}: ${bar.label ?? bar.kind}`);
    return { pod, row, bars };
  });

  function paint() {
    let shown = 0;
    let group;
    for (const { pod, row, bars } of lanes) {
      const alive = pod.bars.some((bar) => bar.to >= view.from && bar.from <= view.to);
      row.hidden = !row.classList.contains("chosen") && !(alive && pod.name.toLowerCase().includes(filter.value.trim().toLowerCase()));
      if (row.hidden) continue;
      row.classList.toggle("first", pod.group !== group);
      group = pod.group;
      shown++;
      bars.paint();
    }
    tally.textContent = shown < lanes.length ? `${count(shown)} of ${count(lanes.length)}` : count(shown);
  }
  painters.push(paint);
}
