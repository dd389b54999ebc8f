import { $, drawCell, drawClasses, drawRecent, drawSummary, drawTraining, element, showError } from "./view.js";

const SUMMARY_PATIENCE_MS = 10_000;
const SUMMARY_EVERY_MS = 1500;
const SUMMARY_DELAY_MS = 100; // The next cell is painted first.
const MODE_KEYS = { l: "learn", m: "like", x: "unlike", r: "doubted", p: "random" };

// The name outlives a reload, and so does this tab's undo. It is in the storage only while the
// page is away, because a duplicated tab gets a copy of that.
const tab = sessionStorage.tab ?? crypto.getRandomValues(new Uint32Array(2)).join("-");
delete sessionStorage.tab;
addEventListener("pagehide", () => (sessionStorage.tab = tab));
addEventListener("pageshow", () => delete sessionStorage.tab);

const state = {
  mode: JSON.parse(sessionStorage.mode ?? '["learn", 0]'),
  cell: null,
  classes: [],
  counts: {},
  recent: [],
  outlined: true,
  training: { state: "idle" },
};
let isBusy = false;
let changes = 0;

async function post(path, body) {
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ tab, mode: state.mode, ...body }),
  };
  const response = await fetch(path, request).catch(() => {
    throw new Error("cellcue-trainer has stopped, so this may not be saved. Earlier labels are: start it again.");
  });
  const reply = await response.json().catch(() => ({ error: `The request failed (${response.status}).` }));
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

// One change at a time: a key pressed before the next cell shows would label a cell unseen.
async function change(path, body = {}, onDone = () => {}) {
  if (isBusy) return;
  document.body.ariaBusy = isBusy = true;
  try {
    Object.assign(state, await post(path, body));
    changes += 1;
    showError("");
    onDone();
    draw();
    setTimeout(refreshSummary, SUMMARY_DELAY_MS);
  } catch (error) {
    showError(error.message);
  } finally {
    document.body.ariaBusy = isBusy = false;
  }
}

function draw() {
  drawCell(state);
  drawClasses(state, actions);
  drawRecent(state, actions);
}

let isRefreshing = false;

async function refreshSummary() {
  if (isRefreshing) return;
  isRefreshing = true;
  const asOf = changes;
  const summary = await fetch("summary", { signal: AbortSignal.timeout(SUMMARY_PATIENCE_MS) })
    .then((response) => response.json())
    .catch(() => null);
  isRefreshing = false;
  $("#stopped").hidden = Boolean(summary);
  if (!summary) {
    if (state.training.state === "running") drawTraining({ state: "lost" });
    return;
  }
  if (!summary.classes) return;
  if (asOf !== changes) return refreshSummary();
  const haveChanged = JSON.stringify(summary.classes) !== JSON.stringify(state.classes);
  Object.assign(state, { counts: summary.counts, training: summary.training });
  // Another tab has renamed or merged a class, which the labels on this one must follow.
  if (haveChanged) change("cell");
  drawClasses(state, actions);
  drawSummary(summary);
}

const actions = {
  answer(classId) {
    const { cell } = state;
    if (!cell) return;
    change("answer", { place: cell.place, reason: cell.reason, class_id: classId, seen_id: cell.class_id });
  },
  undo: () => change("undo"),
  revisit: (place) => change("revisit", { place }),
  switchTo: (mode) => change("cell", { mode }, () => (sessionStorage.mode = JSON.stringify((state.mode = mode)))),
  moreLike(classId) {
    const isLabelled = state.counts[classId] || state.recent.some((answer) => answer.class_id === classId);
    if (isLabelled) actions.switchTo(["like", classId]);
    else showError("Label one cell of the class first. You can click one in the field.");
  },
  edit(known) {
    const close = () => $("#editor").close();
    const edit = (id, what, body) => (event) => {
      event.preventDefault();
      change(`classes/${id}/${what}`, body?.(), close);
    };
    const others = state.classes.filter((other) => other.id !== known.id);
    $("#rename input").value = known.name;
    $("#rename").onsubmit = edit(known.id, "rename", () => ({ name: $("#rename input").value }));
    $("#merge").hidden = !others.length;
    $("#merge select").replaceChildren(...others.map((other) => new Option(other.name, other.id)));
    $("#merge").onsubmit = edit(known.id, "merge", () => ({ into: Number($("#merge select").value) }));
    const splitButton = ([id, name]) => element("button", { onclick: edit(id, "split") }, `Split off ${name} again`);
    $("#merged").replaceChildren(...known.merged.map(splitButton));
    $("#editor").showModal();
    showError("");
  },
};

function chooseMode(kind) {
  if (kind !== "like") return actions.switchTo([kind, 0]);
  actions.moreLike(state.cell?.class_id ?? state.recent.find((answer) => answer.class_id)?.class_id);
}

function toggleOutline() {
  state.outlined = !state.outlined;
  drawCell(state);
}

const COMMANDS = {
  s: () => actions.answer(null),
  u: actions.undo,
  backspace: actions.undo,
  o: toggleOutline,
  n: () => $("#new-class input").focus(),
  ...Object.fromEntries(Object.entries(MODE_KEYS).map(([key, kind]) => [key, () => chooseMode(kind)])),
};

function commandFor(event) {
  // By its place on the keyboard, since some layouts need Shift for a digit.
  const key = event.code.match(/^Digit(\d)$/)?.[1] ?? event.key.toLowerCase();
  if (event.ctrlKey || event.metaKey) return key === "z" && !event.shiftKey ? actions.undo : null;
  const known = state.classes.find((other) => other.key === key);
  return known ? () => actions.answer(known.id) : COMMANDS[key];
}

document.addEventListener("keydown", (event) => {
  // A held Enter would press the focused button again and again.
  if (event.repeat && event.key === "Enter") event.preventDefault();
  if ($("#editor").open || event.altKey) return;
  if (event.target.matches("input:not([type=checkbox])")) {
    if (event.key === "Escape") event.target.blur();
    return;
  }
  const command = commandFor(event);
  if (!command) return;
  event.preventDefault();
  if (!event.repeat) command();
});

document.addEventListener(
  "click",
  (event) => {
    // A clicked button would keep the focus, and Space or Enter would press it again.
    if (event.detail > 0) event.target.closest("button")?.blur();
    // The second half of a double click would answer the next cell.
    if (event.detail > 1 && event.target.closest(".assign, #skip")) event.stopPropagation();
  },
  { capture: true },
);

$("#new-class").onsubmit = (event) => {
  event.preventDefault();
  const input = $("#new-class input");
  change("classes", { name: input.value }, () => {
    input.value = "";
    input.blur();
  });
};

$("#field img").onclick = (event) => {
  const { field, place } = state.cell;
  const box = event.target.getBoundingClientRect();
  const x = ((event.clientX - box.left) / box.width) * field.width - 0.5;
  const y = ((event.clientY - box.top) / box.height) * field.height - 0.5;
  actions.revisit([place[0], x, y]);
};

for (const button of document.querySelectorAll("[data-mode]")) {
  button.onclick = () => chooseMode(button.dataset.mode);
}
$("#skip").onclick = COMMANDS.s;
$("#undo").onclick = actions.undo;
$("#outline").onclick = toggleOutline;
$("#train").onclick = () => change("train", { quick: $("#quick").checked });

setInterval(() => document.hidden || refreshSummary(), SUMMARY_EVERY_MS);
change("cell");
