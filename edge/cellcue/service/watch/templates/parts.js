// Text from the daemon only ever goes into the page as text nodes.
const byId = (id) => document.getElementById(id);

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

function span(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}

const counted = (count, one, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;

// Ages run on this browser's clock, so they go on growing when nothing answers.
function age(sinceMs) {
  const node = element("time", "");
  node.dataset.since = sinceMs;
  return showAge(node);
}

function showAge(node) {
  node.textContent = `${span(Math.max(0, Date.now() - node.dataset.since) / 1000)} ago`;
  return node;
}
