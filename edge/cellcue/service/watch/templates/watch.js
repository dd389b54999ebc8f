const POLL_MS = 500;
const SILENCE_MS = 5000;
const PATIENCE_MS = 15000;
// A frame is late after this many of its position's intervals, and never sooner than the least.
const LATE_INTERVALS = 3;
const LEAST_LATE_MS = 10000;
const SILENT = "This page has had no news for a while: cellcue watch does not answer.";

const positions = new Map();
const figures = new Map();
const state = { daemon: "", number: 0, frame: null, triggers: [], chosen: null, heardMs: Date.now(), error: null };
let asking = null;
let nextPoll = null;

function startAfresh(daemon) {
  Object.assign(state, { daemon, frame: null, chosen: null });
  positions.clear();
  arrangePositions(positions);
  showTriggers(figures, [], choose);
}

function show(view, askedMs) {
  if (view.daemon !== state.daemon) startAfresh(view.daemon);
  state.number = view.number;
  state.triggers = view.triggers.map((trigger) => ({ ...trigger, sinceMs: askedMs - 1000 * trigger.age_s }));
  showStatus(view);
  showFollowed(view.status.followed ?? []);
  showPositions(positions, view.positions, askedMs, select);
  showTriggers(figures, state.triggers, choose);
  showNoTriggers();
  if (view.frame?.picture) showFrame((state.frame = view.frame), view.colours);
  if (view.frame) {
    state.frame.sinceMs = positions.get(view.frame.position).sinceMs;
    byId("age").replaceChildren(age(state.frame.sinceMs));
  } else {
    state.frame = null;
    showNoFrame(wantedField() ? `${wantedField()}: waiting for its next frame` : "No frame yet");
  }
  showChosen();
}

function showNoTriggers() {
  const name = chosenPosition();
  const { fired = 0, held_back: held = 0 } = positions.get(name) ?? {};
  byId("no-triggers").hidden = state.triggers.length > 0;
  byId("no-triggers").textContent = fired + held
    ? `Those of ${name} are no longer among the latest. The journal has them all.`
    : `None${name && ` in ${name}`} since the daemon started.`;
}

function showChosen() {
  const { chosen, frame } = state;
  byId("chosen").hidden = !chosen;
  for (const [id, figure] of figures) figure.classList.toggle("chosen", id === chosen?.id);
  // A trigger that has left the list stays as it was last seen.
  if (figures.has(chosen?.id)) {
    byId("chosen").lastElementChild.replaceChildren(...figures.get(chosen.id).cloneNode(true).children);
  }
  if (frame) showPlaces(frame, state.triggers, chosen, choose);
}

function showAges() {
  if (document.hidden) return;
  document.querySelectorAll("time").forEach(showAge);
  const { frame, heardMs } = state;
  const intervalMs = 1000 * (positions.get(frame?.position)?.interval_s ?? Infinity);
  const isLate = Date.now() - frame?.sinceMs > Math.max(LATE_INTERVALS * intervalMs, LEAST_LATE_MS);
  byId("frame").classList.toggle("late", isLate);
  const error = state.error ?? (Date.now() - heardMs > SILENCE_MS ? SILENT : null);
  document.body.classList.toggle("offline", error !== null);
  if (error === null) return;
  showStat("state", "No answer", `for ${span((Date.now() - heardMs) / 1000)}`, "bad");
  showProblems([error]);
}

const wantedField = () => state.chosen?.position ?? chosenPosition();

async function fetchView(signal) {
  const query = new URLSearchParams({
    position: chosenPosition(),
    field: wantedField(),
    daemon: state.daemon,
    number: state.number,
    frame_number: state.frame?.number ?? 0,
  });
  try {
    return await (await fetch(`view?${query}`, { signal })).json();
  } catch {
    return { error: signal.aborted ? SILENT : "cellcue watch has stopped, so this page no longer changes." };
  }
}

// Asks now. An answer that is still on its way would be to an outdated question.
async function poll() {
  clearTimeout(nextPoll);
  asking?.abort();
  if (document.hidden) return;
  const mine = (asking = new AbortController());
  const timeout = setTimeout(() => mine.abort(), PATIENCE_MS);
  const askedMs = Date.now();
  const view = await fetchView(mine.signal);
  clearTimeout(timeout);
  if (mine !== asking) return;
  nextPoll = setTimeout(poll, POLL_MS);
  if (document.hidden) return;
  state.error = view.error ?? null;
  if (!view.error) {
    state.heardMs = askedMs;
    show(view, askedMs);
  }
  showAges();
}

function choose(trigger) {
  state.chosen = trigger;
  showChosen();
  poll();
}

function select(name) {
  location.hash = name && new URLSearchParams({ position: name });
}

addEventListener("hashchange", () => {
  Object.assign(state, { number: 0, chosen: null });
  arrangePositions(positions);
  showTriggers(figures, [], choose);
  poll();
});
document.addEventListener("visibilitychange", () => {
  showAges();
  poll();
});
document.addEventListener("keydown", (event) => event.key === "Escape" && choose(null));
byId("close").onclick = () => choose(null);
byId("position").onchange = (event) => select(event.target.value);
byId("held").onchange = poll;
byId("marks").onchange = () => { byId("cells").style.display = byId("marks").checked ? "" : "none"; };
setInterval(showAges, 1000);
poll();
