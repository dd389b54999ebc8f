const DELIVERED = ["acknowledged", "sent"];

function showStat(id, value, note, tone = "") {
  byId(id).replaceChildren(element("strong", tone, value), element("span", "", note));
}

function showProblems(problems) {
  if (byId("problems").textContent === problems.join("")) return;
  byId("problems").replaceChildren(...problems.map((text) => element("p", "notice bad", text)));
}

function showStatus({ status, controller }) {
  const { frames, latency_ms: latency, link, triggers, last_frame_age_s: lastS } = status;
  const problems = [...status.problems];
  byId("setup").textContent = ` · bundle ${status.bundle.name} · rules ${status.rules.join(", ")}`;
  const state = !status.armed ? "Disarmed" : status.dry_run ? "Dry run" : "Armed";
  showStat("state", state, `up for ${span(status.uptime_s)}`, state === "Armed" ? "good" : "warn");

  const failure = triggers.last && !DELIVERED.includes(triggers.last.outcome) ? triggers.last : null;
  if (!link) showStat("controller", "No controller", controller);
  else if (!link.connected) showStat("controller", "Link down", link.port, "bad");
  else if (failure) showStat("controller", "Last one failed", link.port, "bad");
  else showStat("controller", link.busy ? "Link busy" : "Link up", link.port, link.busy ? "warn" : "good");
  if (link && !link.connected) problems.unshift(`No trigger can reach the controller: ${link.problem}`);
  else if (failure) {
    problems.unshift(`The last trigger, ${failure.id}, ended as ${failure.outcome}: ${failure.detail}`);
  }

  showStat("frames", frames.ok, lastS === null ? "frames" : `frames, last ${span(lastS)} ago`);
  const lately = status.frames_last_minute;
  const lost = lately.dropped + lately.rejected;
  const totals = `in all ${frames.dropped} dropped, ${frames.rejected} rejected`;
  showStat("drops", `${lost} lost`, `in the last minute; ${totals}`, lost ? "bad" : "");
  for (const kind of ["dropped", "rejected"].filter((name) => lately[name])) {
    problems.push(`Frames were ${kind} in the last minute: ${status.last_reasons[kind]}`);
  }
  if (latency) {
    showStat("latency", `${latency.median.toFixed(1)} ms`, `latency, p99 ${latency.p99.toFixed(1)} ms`);
  } else showStat("latency", "–", "latency");
  showOutcomes(triggers, Boolean(link));
  showProblems(problems);
}

function showOutcomes({ fired, held_back: held, outcomes }, hasLink) {
  const others = Object.entries(outcomes).filter(([name]) => !DELIVERED.includes(name));
  const delivered = DELIVERED.reduce((sum, name) => sum + (outcomes[name] ?? 0), 0);
  const notes = [...others.map(([name, count]) => `${count} ${name.replace("_", " ")}`), `${held} held back`];
  if (!hasLink) return showStat("fired", `${fired} fired`, `no pulses: ${notes.join(", ")}`);
  showStat("fired", `${delivered} of ${fired}`, `delivered; ${notes.join(", ")}`, others.length ? "bad" : "");
}

function showFollowed(followed) {
  byId("followed").hidden = !followed.length;
  const rows = followed.map((cell) => {
    const stage = [cell.x_um, cell.y_um, cell.z_um].filter(Number.isFinite).map((um) => um.toFixed(1));
    const values = [cell.position, cell.origin, cell.track, cell.frames, stage.join(", ")];
    const seen = element("td", cell.seen ? "good" : "bad", cell.seen ? "seen" : "not seen");
    return element("tr", "", ...values.map((value) => element("td", "", value ?? "")), seen);
  });
  byId("followed").querySelector("tbody").replaceChildren(...rows);
}
