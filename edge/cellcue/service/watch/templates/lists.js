const OUTCOME_TONES = {
  acknowledged: "good", sent: "good", published: "good", dry_run: "muted", held_back: "warn",
};
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

// `known` maps each position's name to its latest counts, its row and its option.
function showPositions(known, news, askedMs, select) {
  const isGrowing = news.some(({ name }) => !known.has(name));
  for (const counts of news) {
    const { name, frames, flawed, lost, fired, held_back: held, age_s: ageS } = counts;
    const { row = element("tr", ""), option = new Option("", name) } = known.get(name) ?? {};
    const sinceMs = ageS === null ? null : askedMs - 1000 * ageS;
    const cells = [name, frames, flawed, lost, fired, held, sinceMs ? age(sinceMs) : "none"];
    row.replaceChildren(...cells.map((value) => element("td", "", value)));
    row.onpointerdown = () => select(name);
    option.text = `${name} (${fired} fired)`;
    known.set(name, { ...counts, sinceMs, row, option });
  }
  if (isGrowing) arrangePositions(known);
}

function arrangePositions(known) {
  const sorted = [...known.keys()].sort(byName).map((name) => known.get(name));
  const menu = byId("position");
  const chosen = chosenPosition();
  const waiting = chosen && !known.has(chosen) ? [new Option(chosen, chosen)] : [];
  menu.replaceChildren(menu.options[0], ...waiting, ...sorted.map(({ option }) => option));
  menu.value = chosen;
  byId("positions").querySelector("tbody").replaceChildren(...sorted.map(({ row }) => row));
}

// It is kept in the address, so that it survives a reload.
const chosenPosition = () => new URLSearchParams(location.hash.slice(1)).get("position") ?? "";

function triggerCaption(trigger) {
  const name = (trigger.outcome ?? "waiting").replace("_", " ");
  const tone = trigger.outcome ? OUTCOME_TONES[trigger.outcome] ?? "bad" : "muted";
  return [
    element("strong", "", `Trigger ${trigger.id}: ${trigger.rule} `),
    element("span", tone, trigger.detail ? `${name}: ${trigger.detail}` : name),
    element("br", ""),
    `${trigger.position}, frame ${trigger.seq}, confidence ${trigger.confidence.toFixed(2)}, `,
    age(trigger.sinceMs),
  ];
}

// `figures` maps each trigger's id to its figure, which is kept so that a click can land on it.
function showTriggers(figures, triggers, choose) {
  const current = new Set(triggers.map((trigger) => trigger.id));
  for (const [id, figure] of figures) {
    if (!current.has(id) && figures.delete(id)) figure.remove();
  }
  for (const trigger of [...triggers].reverse()) {
    if (!figures.has(trigger.id)) {
      figures.set(trigger.id, element("figure", "", element("div", ""), element("figcaption", "")));
      byId("triggers").prepend(figures.get(trigger.id));
    }
    const figure = figures.get(trigger.id);
    // The server's template has escaped it.
    if (trigger.strip) figure.firstChild.innerHTML = trigger.strip;
    if (figure.dataset.outcome !== String(trigger.outcome)) {
      figure.dataset.outcome = trigger.outcome;
      figure.lastChild.replaceChildren(...triggerCaption(trigger));
    }
    figure.tabIndex = 0;
    figure.onclick = () => choose(trigger);
    figure.onkeydown = (event) => event.key === "Enter" && choose(trigger);
    figure.hidden = Boolean(trigger.held_back) && !byId("held").checked;
  }
}
