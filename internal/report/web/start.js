// The page's first statements: build the rows, then draw them.
addRuler();
addPlan();
addIncidents();
fit();
addStreams();
addPods();
addEndpoints();
addCPU();
listen();
showHome();

const repaint = () => show(view.from, view.to);
// Painting changes the timeline's height, which an observer must not do while it is being told of a change.
new ResizeObserver(() => requestAnimationFrame(() => fit() && repaint())).observe(byId("timeline"));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", repaint);

function followLink() {
  const index = Number(/^#incident-(\d+)$/.exec(location.hash)?.[1]) - 1;
  if (run.incidents[index]) choose(index);
}
addEventListener("hashchange", followLink);
followLink();
