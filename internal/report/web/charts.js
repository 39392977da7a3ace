// The uPlot charts. They take their time scale from the view, and have no cursor of their own.
const axisWidth = 52;
const classes = ["transport", "platform", "unattributed", "unsent"];
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name).trim();

function addChart({ label, name, height, data, series, scale, splits, format, draw, tip }) {
  const row = addRow(byId("rows"), "charted", ...label);
  const track = row.lastChild;
  const grid = { stroke: () => colour("--grid"), width: 1 };
  const plot = new uPlot(
    {
      width: view.width + axisWidth, height, padding: [7, 0, 7, 0], legend: { show: false }, cursor: { show: false }, select: { show: false },
      scales: { x: { time: false, range: () => [view.from, view.to] }, y: scale },
      axes: [
        { size: 0, splits: () => ticks().times, values: () => [], ticks: { show: false }, grid },
        {
          size: axisWidth, gap: 6, space: 1, font: `10px ${getComputedStyle(document.body).fontFamily}`, stroke: () => colour("--soft"), ticks: { show: false }, grid,
          splits: (_, __, low, high) => splits(low, high), filter: (_, values) => values, values: (_, values) => values.map(format),
        },
      ],
      series: [{}, ...series.map((each) => ({ points: { show: false }, ...each }))],
      hooks: draw ? { draw: [draw] } : {},
    },
    data,
    track,
  );
  Object.assign(track, { plot, role: "img", ariaLabel: name });
  tips.set(track, tip);
  painters.push(() =>
    plot.batch(() => {
      plot.setSize({ width: view.width + axisWidth, height });
      plot.setScale("x", { min: view.from, max: view.to });
    }),
  );
}

const line = (name, width) => ({ stroke: () => colour(name), width });
const area = (name) => ({ ...line(name, 1.5), fill: () => colour(name) + "22", paths: uPlot.paths.stepped({ align: 1 }) });

// Each class has its own hatching, as in its key.
function classFill(context, name) {
  const tile = document.createElement("canvas");
  const size = (tile.width = tile.height = Math.round(5 * devicePixelRatio));
  const pen = tile.getContext("2d");
  pen.fillStyle = colour(`--${name}`);
  pen.fillRect(0, 0, size, size);
  const stroke = { platform: [0, size, size, 0], unattributed: [0, 0.5, size, 0.5], unsent: [0.5, 0, 0.5, size] }[name];
  if (stroke) {
    pen.strokeStyle = colour("--card") + "aa";
    pen.moveTo(stroke[0], stroke[1]);
    pen.lineTo(stroke[2], stroke[3]);
    pen.stroke();
  }
  return context.createPattern(tile, "repeat");
}

// A bar has a least width and height, so that one failure in a day can be seen.
function drawLosses(plot, stream) {
  const { ctx, bbox } = plot;
  const least = 3 * devicePixelRatio;
  const fills = classes.map((name) => classFill(ctx, name));
  ctx.save();
  ctx.beginPath();
  ctx.rect(bbox.left, 0, bbox.width, bbox.top + bbox.height);
  ctx.clip();
  for (const loss of stream.losses) {
    const [from, to] = [stream.edges[loss.bucket], stream.edges[loss.bucket + 1]];
    if (to < view.from || from > view.to) continue;
    const [left, right] = [Math.max(from, view.from), Math.min(to, view.to)].map((at) => Math.round(plot.valToPos(at, "x", true)));
    let top = bbox.top + bbox.height;
    classes.forEach((name, i) => {
      if (!loss[name]) return;
      const height = Math.max(least, (bbox.height * loss[name]) / loss.scheduled);
      ctx.fillStyle = fills[i];
      ctx.fillRect(left, (top -= height), Math.max(least, right - left), height);
    });
  }
  ctx.restore();
}

function bucketText(stream, at) {
  let i = indexAt(stream.edges, at);
  // A thin bar is drawn wider than its bucket.
  const near = stream.losses.find((loss) => Math.abs(xOf(stream.edges[loss.bucket]) + 1 - xOf(at)) < 3);
  const loss = stream.losses.find((each) => each.bucket === i) ?? near;
  i = loss?.bucket ?? i;
  if (!stream.due[i]) return "";
  const lost = classes.filter((name) => loss?.[name]).map((name) => `${count(loss[name])} ${name}`);
  const latency = stream.p50[i] ? `\np50 ${duration(stream.p50[i] / 1000)}, p99 ${duration(stream.p99[i] / 1000)}` : "";
  return `${stream.name}, ${clock(stream.edges[i], 2)} for ${duration(stream.edges[i + 1] - stream.edges[i])}\n${count(stream.due[i])} due: ${lost.join(", ") || "all ok"}${latency}`;
}

// logSplits are round figures on a log scale, far enough apart to read.
function logSplits(low, high) {
  const splits = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++) {
    for (const factor of high / low > 100 ? [1] : [1, 2, 5]) {
      const value = factor * 10 ** power;
      if (value >= low && value <= high && !(value / splits.at(-1) < (high / low) ** 0.28)) splits.push(value);
    }
  }
  return splits;
}

function addStreams() {
  const streams = run.streams.filter((stream) => stream.due.some(Boolean));
  if (!streams.length) return;
  const seen = classes.filter((name) => name !== "unsent" || streams.some((stream) => stream.losses.some((loss) => loss.unsent)));
  addHeading("Requests", element("span", "space"), ...seen.map((name) => legendKey(name, name)), legendKey("line", "p50", "--p50"), legendKey("line", "p99", "--p99"));
  for (const stream of streams) {
    const middles = stream.due.map((_, i) => (stream.edges[i] + stream.edges[i + 1]) / 2);
    const [p50, p99] = [stream.p50, stream.p99].map((list) => list.map((microseconds) => microseconds / 1000 || null));
    const tip = (at) => bucketText(stream, at);
    addChart({
      label: [element("b", "", stream.name), "failed"], name: `Share of the requests of ${stream.name} that failed`, height: 46, tip,
      data: [middles, middles.map(() => null)], series: [{}], scale: { range: () => [0, 100] }, splits: () => [0, 100], format: (value) => `${value}%`,
      draw: (plot) => drawLosses(plot, stream),
    });
    // The scale holds still while the view moves, so that heights can be compared.
    const known = [...p50, ...p99].filter(Boolean);
    const [low, high] = known.length ? [Math.min(...known) / 2, Math.max(...known) * 1.6] : [1, 100];
    addChart({
      label: ["latency"], name: `Latency of ${stream.name}, p50 and p99`, height: 68, tip,
      data: [middles, p50, p99], series: [line("--p50", 1), line("--p99", 1.25)],
      scale: { distr: 3, range: () => [low, high] }, splits: logSplits, format: duration,
    });
    byId("rows").lastChild.classList.add("last");
  }
}

function addEndpoints() {
  if (run.endpoints.length) addHeading("Ready endpoints");
  for (const service of run.endpoints) {
    const most = service.values.reduce((a, b) => Math.max(a, b), 1);
    addChart({
      label: [element("b", "", service.name)], name: `Ready endpoints of ${service.name}`, height: 42,
      data: [service.at, service.values], series: [area("--ready")], scale: { range: () => [0, most] }, splits: () => [0, most], format: count,
      tip: (at) => (at < service.at[0] ? "" : `${service.name}, ${clock(at, 2)}\n${service.values[indexAt(service.at, at)]} ready`),
    });
  }
}

function addCPU() {
  if (run.cpu.length) addHeading("CPU", element("span", "space"), legendKey("line", "busy", "--p50"), legendKey("line", "tasks waiting", "--fail"));
  for (const machine of run.cpu) {
    const waiting = machine.waiting.map((value) => (value < 0 ? null : value));
    addChart({
      label: [element("b", "", machine.name)], name: `CPU pressure on ${machine.name}`, height: 42,
      data: [machine.at, machine.values, waiting], series: [area("--p50"), { ...area("--fail"), fill: undefined, width: 1 }],
      scale: { range: () => [0, 100] }, splits: () => [0, 100], format: (value) => `${value}%`,
      tip(at) {
        const i = indexAt(machine.at, at);
        return i < 0 ? "" : `${machine.name}, ${clock(at)}\n${machine.values[i]}% busy${waiting[i] === null ? "" : `, tasks waiting ${waiting[i]}% of the time`}`;
      },
    });
  }
}
