// The movie: scrubbing, playing, and the marks drawn on it.

const PLAY_MS = 120;
const NEAR_FRAMES = 3;
const $ = (selector) => document.querySelector(selector);

export class Viewer {
  #movies; #marks = []; #asked = null; #timer = null;
  // What the picture shows, which lags behind the slider while a frame loads.
  #shown = null; #loading = null;

  constructor(movies, { onMark, onRemove, onChannel }) {
    this.#movies = movies;
    if (!movies.length) return;
    $("#movie").onchange = () => this.#open();
    $("#channel").onchange = () => { this.#load(); onChannel(); };
    $("#seq").oninput = () => this.#load();
    $("#zoom").onchange = () => $("#field").style.setProperty("--zoom", $("#zoom").value);
    $("#play").onclick = () => this.togglePlay();
    $("#field img").onload = $("#field img").onerror = () => this.#loaded();
    $("#field").addEventListener("wheel", (event) => {
      if ($("#zoom").value !== "1" || event.ctrlKey) return;
      event.preventDefault();
      this.step(Math.sign(event.deltaY || event.deltaX) * (event.shiftKey ? 10 : 1));
    }, { passive: false });
    $("#field").onclick = (event) => {
      if (event.detail > 1 || !this.#shown) return;
      if (event.target.dataset.id) return onRemove(Number(event.target.dataset.id));
      const box = $("#field").getBoundingClientRect();
      const { movie, seq } = this.#shown, { width, height } = movies[movie];
      const x_px = ((event.clientX - box.left) / box.width) * width - 0.5;
      const y_px = ((event.clientY - box.top) / box.height) * height - 0.5;
      onMark({ movie, seq, x_px: Math.max(x_px, 0), y_px: Math.max(y_px, 0) });
    };
    $("#zoom").onchange();
    this.#open();
  }

  get channel() { return Math.max($("#channel").selectedIndex, 0); }

  show(marks, asked) {
    this.#marks = marks;
    this.#asked = asked;
    this.#drawMarks();
  }

  step(frames) {
    if (!this.#movies.length) return;
    $("#seq").value = $("#seq").valueAsNumber + frames;
    this.#load();
  }

  visit({ movie, seq }) {
    $("#movie").selectedIndex = movie;
    this.#open(seq);
  }

  togglePlay() {
    clearInterval(this.#timer);
    const advance = () => {
      if ($("#seq").value === $("#seq").max) this.togglePlay();
      else if (!this.#loading) this.step(1);
    };
    this.#timer = this.#timer ? null : setInterval(advance, PLAY_MS);
    $("#play").lastChild.textContent = this.#timer ? " Pause" : " Play";
  }

  #open(seq) {
    const { length, width, height, channels } = this.#movies[$("#movie").selectedIndex];
    const channel = Math.min(this.channel, channels.length - 1);
    $("#seq").max = length - 1;
    if (seq !== undefined) $("#seq").value = seq;
    $("#channel").replaceChildren(...channels.map((name) => new Option(name)));
    $("#channel").selectedIndex = channel;
    $("#channel").hidden = channels.length < 2;
    $("#field").style.setProperty("--aspect", width / height);
    this.#load();
  }

  // One request at a time: a fast scrub skips frames rather than queueing them.
  #load() {
    const movie = $("#movie").selectedIndex, seq = $("#seq").valueAsNumber;
    const url = `frame/${movie}/${seq}/${this.channel}`;
    if (this.#loading || url === this.#shown?.url) return;
    this.#loading = { movie, seq, url };
    $("#field img").src = url;
  }

  #loaded() {
    [this.#shown, this.#loading] = [this.#loading, null];
    $("#where").textContent = `frame ${this.#shown.seq} of ${$("#seq").max}`;
    this.#drawMarks();
    this.#load();
  }

  #drawMarks() {
    if (!this.#shown) return;
    const { movie, seq } = this.#shown, { length, width, height } = this.#movies[movie];
    const asked = this.#asked ? [{ ...this.#asked, kind: "asked" }] : [];
    const own = [...this.#marks, ...asked].filter((mark) => mark.movie === movie);
    const dot = (style) => Object.assign(document.createElement("i"), { style });
    const rings = own.filter((mark) => Math.abs(mark.seq - seq) <= NEAR_FRAMES).map((mark) => {
      const ring = dot(`left: ${(100 * (mark.x_px + 0.5)) / width}%; top: ${(100 * (mark.y_px + 0.5)) / height}%`);
      ring.className = mark.seq === seq ? mark.kind : `${mark.kind} near`;
      if (mark.id) ring.dataset.id = mark.id;
      return ring;
    });
    $("#marks").replaceChildren(...rings);
    const events = own.filter((mark) => ["mark", "yes"].includes(mark.kind));
    $("#ticks").replaceChildren(...events.map((mark) => dot(`left: ${(100 * mark.seq) / (length - 1)}%`)));
  }
}
