// Draws the page from its state. Users' text goes in as text, never as markup.

export const $ = (selector, within = document) => within.querySelector(selector);

const REASONS = {
  learn: "Which class is the cell in the middle?",
  unlike: "This cell is unlike any that you have seen. A new class, or debris?",
  random: "Drawn at random, to measure the model fairly.",
  picked: "You picked this cell.",
  undone: "Your answer was withdrawn. Which class is it?",
};

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const classOf = (state, id) => state.classes.find((known) => known.id === id);

function reason(state) {
  const { cell, mode } = state;
  const name = (id) => classOf(state, id)?.name ?? "another class";
  if (!cell) {
    return mode[0] === "doubted" ? "The model doubts no more of your labels." : "No cells are left.";
  }
  if (!state.classes.length) return "Name your classes first: press n. You can add more later.";
  if (cell.reason === "contested" && cell.class_id) {
    return `Another tab has just labelled this ${name(cell.class_id)}. Change it, or keep it with s.`;
  }
  if (cell.class_id) {
    const isDoubted = cell.likelier_id && cell.likelier_id !== cell.class_id;
    const doubt = isDoubted ? `, but it looks more like ${name(cell.likelier_id)}` : "";
    return `You labelled this ${name(cell.class_id)}${doubt}. Change it, or keep it with s.`;
  }
  if (cell.reason === "like") return `Looking for more ${name(cell.sought_id)}. Label misses too.`;
  return REASONS[cell.reason] ?? REASONS.learn;
}

function tile(picture, caption) {
  const image = picture ? element("img", { src: picture, alt: caption }) : element("div", { className: "gap" });
  const className = caption === "now" ? "now" : "";
  return element("figure", { className }, image, element("figcaption", {}, caption));
}

function drawField({ field, place: [, x, y] }) {
  $("#field").hidden = !field;
  if (!field) return;
  $("#field img").src = field.picture;
  Object.assign($("#field i").style, {
    left: `${(100 * (x + 0.5)) / field.width}%`,
    top: `${(100 * (y + 0.5)) / field.height}%`,
    width: `${(100 * field.box) / field.width}%`,
    height: `${(100 * field.box) / field.height}%`,
  });
}

export function drawCell(state) {
  const { cell } = state;
  for (const button of document.querySelectorAll("[data-mode]")) {
    button.ariaPressed = button.dataset.mode === state.mode[0];
  }
  $("#outline").ariaPressed = state.outlined;
  $("#reason").textContent = reason(state);
  $("#skip span").textContent = cell?.class_id ? "Keep" : "Skip";
  $("#cell").hidden = !cell;
  $("#cell").dataset.place = cell?.place ?? "";
  if (!cell) return;
  $("#close-up").src = state.outlined ? cell.outlined : cell.plain;
  $("#caption").textContent = $("#caption").title = cell.caption;
  $("#film").replaceChildren(...cell.film.map(({ picture, caption }) => tile(picture, caption)));
  $("#channels").replaceChildren(...cell.channels.map((picture, k) => tile(picture, `channel ${k + 1}`)));
  drawField(cell);
}

export function drawClasses(state, actions) {
  // Rows are made anew only when the classes change, or a click could land between two of them.
  const list = $("#classes");
  if (list.dataset.drawn !== JSON.stringify(state.classes)) {
    list.dataset.drawn = JSON.stringify(state.classes);
    list.replaceChildren(...state.classes.map((known) => classRow(known, actions)));
  }
  state.classes.forEach((known, index) => {
    $(".count", list.children[index]).textContent = state.counts[known.id] ?? 0;
  });
}

function classRow(known, actions) {
  const row = $("#class-row").content.firstElementChild.cloneNode(true);
  $("kbd", row).textContent = known.key;
  $(".swatch", row).style.background = known.colour;
  $(".name", row).textContent = $(".assign", row).title = known.name;
  $(".assign", row).onclick = () => actions.answer(known.id);
  $(".more", row).onclick = () => actions.moreLike(known.id);
  $(".edit", row).onclick = () => actions.edit(known);
  return row;
}

// Kept from draw to draw: loading ten pictures again would hold up the next cell.
let thumbnails = new Map();

export function drawRecent(state, actions) {
  const earlier = thumbnails;
  thumbnails = new Map();
  const buttons = state.recent.map(({ place, class_id: classId }) => {
    const [digest, x, y] = place;
    const src = `thumbnail?${new URLSearchParams({ digest, x, y })}`;
    thumbnails.set(src, earlier.get(src) ?? element("img", { src, alt: "", decoding: "async" }));
    const known = classOf(state, classId);
    const name = known?.name ?? "skipped";
    const parts = [thumbnails.get(src), element("span", {}, name)];
    const button = element("button", { title: name, onclick: () => actions.revisit(place) }, ...parts);
    button.style.borderBottomColor = known?.colour ?? "";
    return button;
  });
  $("#recent").replaceChildren(...buttons);
  $("#recent-title").hidden = !buttons.length;
}

export function drawSummary({ labelled, skipped, progress, training }) {
  $("#tally").textContent = `${labelled} labelled, ${skipped} skipped,`;
  if ($("#progress").dataset.drawn !== progress) {
    // The server's template has escaped it.
    $("#progress").innerHTML = $("#progress").dataset.drawn = progress;
  }
  drawTraining(training);
}

export function drawTraining(training) {
  const box = $("#training");
  // Left alone when unchanged, so that its text can be selected and copied.
  if (box.dataset.drawn === JSON.stringify(training)) return;
  box.dataset.drawn = JSON.stringify(training);
  const { state, stage, bundle, accuracy, warnings, error } = training;
  const line = (className, ...parts) => element("p", { className }, ...parts);
  const parts = {
    idle: () => [],
    running: () => [line("", "Running. You can go on labelling."), line("muted", stage)],
    lost: () => [line("notice bad", "cellcue-trainer has stopped or does not answer, and no bundle was reported.")],
    failed: () => [line("", "Training stopped:"), line("notice bad", error)],
    done: () => [
      line("", `Saved as ${bundle}. `, element("a", { href: "report", target: "_blank" }, "Open its report")),
      line("", element("strong", {}, "Accuracy: "), accuracy || "not measured"),
      ...warnings.map((warning) => line("notice", warning)),
    ],
  };
  $("div", box).replaceChildren(...parts[state]());
  box.hidden = state === "idle";
  $("#train").disabled = state === "running";
}

export function showError(message) {
  const box = $("#editor").open ? $("#editor .notice") : $("#error");
  box.textContent = message;
  box.hidden = !message;
}
