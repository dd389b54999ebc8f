// Text from the daemon only ever goes into the page as text nodes.
const POLL_MS = 500;
const SVG = "http://www.w3.org/2000/svg";
const OUTCOME_TONES = {
  acknowledged: "good", sent: "good", published: "good", dry_run: "muted", held_back: "warn",
};
const byId = (id) => document.getElementById(id);
const tiles = new Map();
let shownNumber = 0;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function shape(tag, attributes) {
  const node = document.createElementNS(SVG, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  return node;
}

function span(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

function showStat(id, value, note, tone = "") {
  byId(id).replaceChildren(element("strong", tone, value), element("span", "", note));
}

function showProblems(problems) {
  if (byId("problems").textContent === problems.join("")) return;
  byId("problems").replaceChildren(...problems.map((text) => element("p", "notice bad", text)));
}

function showStatus({ status, controller }) {
  const { frames, latency_ms: latency, link, triggers, last_frame_age_s: age } = status;
  byId("setup").textContent = ` · bundle ${status.bundle.name} · rules ${status.rules.join(", ")}`;
  const state = !status.armed ? "Disarmed" : status.dry_run ? "Dry run" : "Armed";
  showStat("state", state, `up for ${span(status.uptime_s)}`, state === "Armed" ? "good" : "warn");
  if (!link) showStat("controller", "No controller", controller);
  else if (!link.connected) showStat("controller", "Link down", link.port, "bad");
  else showStat("controller", link.busy ? "Link busy" : "Link up", link.port, link.busy ? "warn" : "good");
  showStat("frames", frames.ok, age === null ? "frames" : `frames, last ${span(age)} ago`);
  const lost = frames.dropped + frames.rejected;
  showStat("drops", frames.dropped, `dropped, ${frames.rejected} rejected`, lost ? "warn" : "");
  byId("drops").title = Object.values(status.last_reasons).join("\n");
  if (latency) {
    showStat("latency", `${latency.median.toFixed(1)} ms`, `latency, p99 ${latency.p99.toFixed(1)} ms`);
  } else showStat("latency", "–", "latency");
  showStat("fired", triggers.fired, `fired, ${triggers.held_back} held back`);
  const linkDown = link && !link.connected ? [`No trigger can reach the controller: ${link.problem}`] : [];
  showProblems([...linkDown, ...status.problems]);
}

function showPositions(names) {
  const select = byId("position");
  const wanted = [...new Set([...names, select.value])].filter(Boolean);
  wanted.sort((a, b) => a.localeCompare(b, undefined, { numeric: true }));
  const offered = [...select.options].slice(1).map((option) => option.value);
  if (JSON.stringify(offered) === JSON.stringify(wanted)) return;
  const chosen = select.value;
  select.replaceChildren(select.options[0], ...wanted.map((name) => new Option(name, name)));
  select.value = chosen;
}

function showFrame(frame, colours) {
  const [height, width] = frame.shape;
  const { cells } = frame;
  byId("heading").textContent = `${frame.position}, frame ${frame.seq}: ${cells.track.length} nuclei`;
  // Pixel (0, 0) is the centre of the top-left pixel.
  byId("field").setAttribute("viewBox", `-0.5 -0.5 ${width} ${height}`);
  byId("picture").replaceWith(shape("image", {
    id: "picture", href: frame.picture, x: -0.5, y: -0.5, width, height, preserveAspectRatio: "none",
  }));
  const marks = document.createDocumentFragment();
  const counts = new Map();
  cells.label.forEach((label, row) => {
    counts.set(label, (counts.get(label) ?? 0) + 1);
    const r = 1.3 * Math.sqrt(cells.area_px[row] / Math.PI);
    const circle = shape("circle", { cx: cells.x_px[row], cy: cells.y_px[row], r, stroke: colours[label] });
    circle.appendChild(shape("title", {})).textContent =
      `Track ${cells.track[row]}: ${label}, ${cells.confidence[row].toFixed(2)}`;
    marks.append(circle);
  });
  for (const { x_px: x, y_px: y } of frame.triggers) {
    const side = 3 * frame.diameter_px;
    marks.append(shape("rect", { x: x - side / 2, y: y - side / 2, width: side, height: side }));
  }
  byId("cells").replaceChildren(marks);
  byId("legend").replaceChildren(...[...counts].sort().map(([label, count]) => {
    const swatch = element("span", "swatch");
    swatch.style.background = colours[label];
    return element("li", "", swatch, `${label} ${count}`);
  }));
}

function newTile(trigger) {
  const picture = Object.assign(new Image(), { alt: trigger.picture ? "The cell" : "" });
  if (trigger.picture) picture.src = trigger.picture;
  const when = new Date(trigger.decided_at).toLocaleTimeString([], { hour12: false });
  const caption = element(
    "figcaption", "",
    element("strong", "", trigger.rule),
    element("span", "", `${trigger.position}, frame ${trigger.seq}`),
    element("span", "", `${when}, confidence ${trigger.confidence.toFixed(2)}`),
    element("span", ""),
  );
  return Object.assign(element("figure", "", picture, caption), { title: `Trigger ${trigger.id}` });
}

function showTriggers(triggers) {
  const current = new Set(triggers.map((trigger) => trigger.id));
  for (const [id, tile] of tiles) {
    if (!current.has(id) && tiles.delete(id)) tile.remove();
  }
  for (const trigger of [...triggers].reverse()) {
    if (!tiles.has(trigger.id)) {
      tiles.set(trigger.id, newTile(trigger));
      byId("triggers").prepend(tiles.get(trigger.id));
    }
    const tile = tiles.get(trigger.id);
    const outcome = tile.querySelector("figcaption").lastChild;
    const name = (trigger.outcome ?? "waiting").replace("_", " ");
    outcome.textContent = trigger.detail ? `${name}: ${trigger.detail}` : name;
    outcome.className = trigger.outcome ? OUTCOME_TONES[trigger.outcome] ?? "bad" : "muted";
    tile.hidden = trigger.outcome === "held_back" && !byId("held").checked;
  }
  byId("no-triggers").hidden = triggers.length > 0;
}

async function fetchView() {
  const query = new URLSearchParams({
    position: byId("position").value, number: shownNumber, after_id: Math.max(0, ...tiles.keys()),
  });
  try {
    return await (await fetch(`view?${query}`)).json();
  } catch {
    return { error: "cellcue watch has stopped, so this page no longer changes." };
  }
}

async function refresh() {
  const view = await fetchView();
  document.body.classList.toggle("offline", "error" in view);
  if (view.error) {
    shownNumber = 0;
    showStat("state", "No answer", "from the daemon", "bad");
    return showProblems([view.error]);
  }
  showStatus(view);
  showPositions(view.positions);
  showTriggers(view.triggers);
  if (view.frame) showFrame(view.frame, view.colours);
  shownNumber = view.number ?? 0;
}

async function poll() {
  try {
    if (!document.hidden) await refresh();
  } finally {
    setTimeout(poll, POLL_MS);
  }
}

byId("marks").onchange = () => { byId("cells").style.display = byId("marks").checked ? "" : "none"; };
poll();
