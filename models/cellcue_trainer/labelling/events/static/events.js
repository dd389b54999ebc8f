// The event page: the questions, the keys, and the talk with the trainer.

import { Viewer } from "./viewer.js";

const BEAT_MS = 170, POLL_MS = 1000;
const $ = (selector) => document.querySelector(selector);
const { movies, loopNow } = JSON.parse($("#setup").textContent);
const counted = (count = 0, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

let state = null, requests = Promise.resolve(), isOffline = false;
// `loop.question` is the one whose pictures are on the screen: only that can be answered.
const loop = { image: new Image(), wanted: "", question: null, beat: 0 };

const viewer = new Viewer(movies, {
  onMark: (place) => ask("mark", place),
  onRemove: (id) => ask("remove", { id }),
  onChannel: () => show(state),
});

function complain(text) {
  $("#error").textContent = text;
  $("#error").hidden = !text;
}

// In turn, so that an older state never replaces a newer.
function ask(route, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  requests = requests.then(async () => {
    let reply;
    try {
      reply = await (await fetch(route, options)).json();
    } catch {
      isOffline = true;
      return complain("cellcue-trainer has stopped or does not answer. Your marks are saved: start it again.");
    }
    if (body || isOffline) complain(reply.error ?? "");
    isOffline = false;
    if (!reply.error) show(reply);
  });
  return requests;
}

function hint({ question, marks_needed, triggers_left, learning, fault }) {
  if (fault) return fault;
  if (triggers_left) return `From the journal: ${counted(triggers_left, "trigger")} to go.`;
  if (marks_needed) return `Mark ${counted(marks_needed, "more event")} in the movie, and candidates will appear here.`;
  if (learning) return question ? "Learning from your answers. Carry on." : "Learning from your marks…";
  return question ? "Say yes if it happens in the ring, around the yellow frame." : "No candidate is left.";
}

function show(next) {
  state = next;
  const { counts, question, training } = state;
  const estimate = state.event_count ? `; about ${state.event_count} events in all` : "";
  $("#tally").textContent = `${counted(counts.mark, "mark")}, ${counts.yes ?? 0} yes, ${counts.no ?? 0} no${estimate}`;
  $("#hint").textContent = hint(state);
  $("#question").hidden = !question;
  for (const button of document.querySelectorAll("[data-kind]")) button.disabled = !question;
  $("#undo").disabled = !state.can_undo;
  $("#visit").disabled = question?.movie == null;
  $("#train").disabled = state.marks_needed > 0 || training.state === "running";
  viewer.show(state.marks, question);
  showQuestion(question);
  showTraining(training);
}

function showQuestion(question) {
  const wanted = question ? `loop/${question.key}/${viewer.channel}` : "";
  if (wanted === loop.wanted) return;
  Object.assign(loop, { wanted, question: null });
  if (!question) return;
  loop.image.onload = () => {
    Object.assign(loop, { question, beat: 0 });
    $("#caption").textContent = `${question.position}, frame ${question.seq}`;
    const beats = Array.from({ length: loop.image.width / loop.image.height }, () => document.createElement("i"));
    beats[loopNow].className = "now";
    $("#beats").replaceChildren(...beats);
    drawBeat();
  };
  loop.image.src = wanted;
}

function drawBeat() {
  $("#question").dataset.ready = Boolean(loop.question);
  if (!loop.question) return;
  const canvas = $("#loop canvas"), side = loop.image.height, beats = [...$("#beats").children];
  // It rests on the last frame, so that the jump back does not look like an event.
  const beat = Math.min(loop.beat++ % (beats.length + 2), beats.length - 1);
  canvas.getContext("2d").drawImage(loop.image, beat * side, 0, side, side, 0, 0, canvas.width, canvas.height);
  $("#loop").classList.toggle("now", beat === loopNow);
  beats.forEach((dot, index) => dot.classList.toggle("shown", index === beat));
}

function showTraining({ state, stage, bundle, accuracy, warnings, error }) {
  const texts = { running: stage || "Starting…", done: [`Wrote ${bundle}`, accuracy, ...warnings].join("\n"), failed: error };
  $("#training").hidden = state === "idle";
  $("#training p").textContent = texts[state] ?? "";
  $("#training a").hidden = state !== "done";
}

function answer(kind) {
  if (!loop.question) return;
  const { key, seq, x_px, y_px } = loop.question;
  Object.assign(loop, { wanted: "", question: null });
  $("#question").dataset.ready = false;
  ask("answer", { key, seq, x_px, y_px, kind });
}

const undo = () => ask("undo", {});
const visit = () => state?.question?.movie != null && viewer.visit(state.question);
const KEYS = {
  y: () => answer("yes"), n: () => answer("no"), s: () => answer("unsure"), u: undo, g: visit,
  " ": () => viewer.togglePlay(),
};

document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key], action = KEYS[event.key.toLowerCase()];
  if (step || action) event.preventDefault();
  if (step) viewer.step(step * (event.shiftKey ? 10 : 1));
  else if (action && !event.repeat) action();
});
for (const button of document.querySelectorAll("[data-kind]")) button.onclick = () => answer(button.dataset.kind);
$("#undo").onclick = undo;
$("#visit").onclick = visit;
$("#train").onclick = () => ask("train", {});

setInterval(drawBeat, BEAT_MS);
(function poll() { ask("state").then(() => setTimeout(poll, POLL_MS)); })();
