const BOX_DIAMETERS = 3.2;
const USUAL_DIAMETER_PX = 28;

function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function showNoFrame(heading) {
  byId("heading").textContent = heading;
  byId("field").style.display = "none";
  byId("flaw").hidden = true;
  for (const id of ["age", "cells", "places", "legend"]) byId(id).replaceChildren();
}

function showFrame(frame, colours) {
  const [height, width] = frame.shape;
  const { cells, flaw } = frame;
  // A flawed frame is not searched, and a taught bundle may look for no nuclei.
  const nuclei = cells.track.length ? `: ${counted(cells.track.length, "nucleus", "nuclei")}` : "";
  byId("heading").textContent = `${frame.position}, frame ${frame.seq}${nuclei}`;
  byId("flaw").hidden = !flaw;
  byId("flaw").textContent = `This frame is flawed (${flaw}), so nothing in it can fire.`;
  byId("field").style.display = "";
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
    const title = shape("title", {}, `Track ${cells.track[row]}: ${label}, ${cells.confidence[row].toFixed(2)}`);
    marks.append(shape("circle", { cx: cells.x_px[row], cy: cells.y_px[row], r, stroke: colours[label] }, title));
  });
  byId("cells").replaceChildren(marks);
  byId("legend").replaceChildren(...[...counts].sort().map(([label, count]) => {
    const swatch = element("span", "swatch");
    swatch.style.background = colours[label];
    return element("li", "", swatch, `${label} ${count}`);
  }));
}

// Boxes the chosen trigger, and those that fired in the frames that their strips still show.
function showPlaces(frame, triggers, chosen, choose) {
  const diameter = frame.diameter_px ?? USUAL_DIAMETER_PX;
  const side = BOX_DIAMETERS * diameter;
  const fontSize = Math.max(...frame.shape) / 36;
  const isFresh = (trigger) => !trigger.held_back && frame.seq >= trigger.seq && frame.seq - trigger.seq <= 3;
  const shown = [...triggers.filter((trigger) => isFresh(trigger) && trigger.id !== chosen?.id), chosen];
  const marks = shown.filter((trigger) => trigger?.position === frame.position).map((trigger) => {
    const [x, y] = [trigger.x_px - side / 2, trigger.y_px - side / 2];
    const label = { x: Math.max(x, 0), y: y > fontSize ? y - fontSize / 4 : y + side + fontSize, "font-size": fontSize };
    const mark = shape(
      "g", { class: trigger === chosen ? "chosen" : "" },
      shape("rect", { x, y, width: side, height: side }), shape("text", label, `…${String(trigger.id).slice(-3)}`),
    );
    mark.onpointerdown = () => choose(trigger);
    return mark;
  });
  if (Number.isFinite(frame.followed?.x_px)) {
    const { x_px: cx, y_px: cy } = frame.followed;
    marks.push(shape("circle", { class: "followed", cx, cy, r: diameter }));
  }
  byId("places").replaceChildren(...marks);
}
