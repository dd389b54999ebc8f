import { $, drawCell, drawClasses, drawRecent, drawSummary, element, showError } from "./view.js";

const RECENT_CELLS = 10;
const SUMMARY_EVERY_MS = 1500;
const SUMMARY_DELAY_MS = 100; // The next cell is painted first.
const MODE_KEYS = { l: "learn", m: "like", x: "unlike", r: "doubted", p: "random" };

// The name outlives a reload, and so does this tab's undo.
sessionStorage.tab ??= crypto.getRandomValues(new Uint32Array(2)).join("-");

const state = { mode: ["learn", 0], cell: null, classes: [], counts: {}, recent: [], outlined: true };
let isBusy = false;
let changes = 0;

async function post(path, body) {
  const request = {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ tab: sessionStorage.tab, mode: state.mode, ...body }),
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
  const summary = await fetch("summary").then((response) => response.json()).catch(() => null);
  isRefreshing = false;
  if (!summary?.classes) return;
  if (asOf !== changes) return refreshSummary();
  Object.assign(state, { classes: summary.classes, counts: summary.counts });
  drawClasses(state, actions);
  drawSummary(summary);
}

function forget(place) {
  state.recent = state.recent.filter(({ cell }) => String(cell.place) !== String(place));
}

const actions = {
  answer(classId) {
    const { cell } = state;
    if (!cell) return;
    change("answer", { place: cell.place, reason: cell.reason, class_id: classId }, () => {
      forget(cell.place);
      state.recent = [{ cell, classId: classId ?? cell.class_id }, ...state.recent].slice(0, RECENT_CELLS);
    });
  },
  undo: () => change("undo", {}, () => forget(state.cell.place)),
  revisit: (place) => change("revisit", { place }),
  switchTo: (mode) => change("cell", { mode }, () => (state.mode = mode)),
  moreLike(classId) {
    const isLabelled = state.counts[classId] || state.recent.some((answer) => answer.classId === classId);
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
  actions.moreLike(state.cell?.class_id ?? state.recent.find((answer) => answer.classId)?.classId);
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

// The second half of a double click would answer the next cell.
document.addEventListener(
  "click",
  (event) => event.detail > 1 && event.target.closest(".assign, #skip") && event.stopPropagation(),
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
