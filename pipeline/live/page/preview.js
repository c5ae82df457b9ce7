// The preview's page. The server's side of each message is in messages.py.
// All text from a job goes in through textContent, and so is never taken for markup.

const KEPT_BYTES = 512 * 2 ** 20;
const FRAMES_AHEAD = 8;
const CHOICES = ["shot", "output", "viewport"];

const page = Object.fromEntries([...document.querySelectorAll("[id]")].map((e) => [e.id, e]));
const canvas = page.picture.getContext("2d");

let socket = null;
// The latest RoundNews that had views, and the complaints of the latest of all.
let job = null;
let jobComplaints = [];
let view = null;
// The frame that is wanted, by its place among the view's frames.
let place = 0;
// By place, the view's frames that have come: each has `news` and `image`, or `complaints`.
const kept = new Map();
let shown = null;
// At most one wish of each kind is on its way, so the latest change is always the next served.
let pictureWish = null;
let pixelWish = null;
let lastNews = null;
let progress = "";
let pointer = null;
let answeredPixel = "";
let playback = null;
// By key: each fill with states, its button, and what the user has lately done to it.
const controls = new Map();

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// The connection

function connect() {
  socket = new WebSocket(`ws://${location.host}/socket`);
  socket.binaryType = "arraybuffer";
  socket.onmessage = ({ data }) => {
    if (typeof data === "string") {
      lastNews = JSON.parse(data);
      handlers[lastNews.type](lastNews);
    } else {
      receivePicture(lastNews, data);
    }
    update();
  };
  socket.onclose = () => {
    socket = null;
    showState();
    setTimeout(connect, 1000);
  };
}

const handlers = {
  RoundNews(news) {
    pictureWish = pixelWish = null;
    progress = "";
    jobComplaints = news.complaints;
    page.title.textContent = news.title;
    document.title = `${news.title} · tensor-render`;
    showNotices(news.notices);
    if (news.views.length) {
      job = news;
      chooseView();
    }
  },
  PictureNews: (news) => showNotices(news.notices),
  FailureNews: ({ complaints }) => receive({ complaints }),
  ProgressNews({ label, done, total }) {
    progress = done < total ? `${done} of ${total} ${label}` : "";
  },
  PixelNews(news) {
    answeredPixel = pixelWish;
    pixelWish = null;
    showPixel(news);
  },
};

function receivePicture(news, bytes) {
  const width = Math.ceil(news.width / news.reduction);
  receive({ news, image: new ImageData(new Uint8ClampedArray(bytes), width) });
}

function receive(result) {
  const entry = { ...pictureWish, ...result };
  pictureWish = null;
  progress = "";
  if (entry.view !== view) return;
  if (!entry.isDriven) keep(entry);
  // While the user scrubs or points, the picture before the wanted one is better than none.
  if (!playback || entry.isDriven) show(entry);
}

// If the loop does not fit, the frames that will be needed last make room.
function keep(entry) {
  kept.set(entry.place, entry);
  const room = Math.max(2, Math.floor(KEPT_BYTES / (entry.image?.data.length ?? 1)));
  const ahead = (other) => (other - place + view.count) % view.count;
  while (kept.size > room) {
    kept.delete([...kept.keys()].reduce((a, b) => (ahead(a) > ahead(b) ? a : b)));
  }
  view.reach = Math.min(FRAMES_AHEAD, room - 1, view.count - 1);
  showKept();
}

// Views and frames

// Each menu offers what goes with the choices before it, and keeps its own choice if it can.
function chooseView() {
  let views = job.views.map((each, index) => ({ ...each, index }));
  for (const name of CHOICES) {
    const menu = page[name];
    const labels = [...new Set(views.map((each) => each[name]))];
    const chosen = labels.includes(menu.value) ? menu.value : labels[0];
    menu.replaceChildren(...labels.map((label) => new Option(label, label)));
    menu.value = chosen;
    menu.parentElement.hidden = labels.length < 2 && name !== "output";
    views = views.filter((each) => each[name] === chosen);
  }
  const frame = view && frameAt(place);
  view = { ...views[0], count: views[0].runs.reduce((sum, run) => sum + run[1], 0), reach: 0 };
  place = placeOf(frame);
  kept.clear();
  page.transport.hidden = view.count < 2;
  page.scrubber.max = view.count - 1;
  if (view.count < 2) setPlaying(false);
  showKept();
}

function frameAt(rest) {
  for (const [first, length] of view.runs) {
    if (rest < length) return first + rest;
    rest -= length;
  }
}

function placeOf(frame) {
  let before = 0;
  for (const [first, length] of view.runs) {
    if (frame !== null && frame >= first && frame < first + length) return before + frame - first;
    before += length;
  }
  return 0;
}

function wish(type, at, moves, more = {}) {
  const about = { round: job.round, view: view.index, frame: frameAt(at), moves };
  return JSON.stringify({ type, ...about, ...more });
}

// Brings the page up to date with what is wanted, and asks the server for what that lacks.
function update() {
  if (view && socket?.readyState === WebSocket.OPEN && !jobComplaints.length) {
    const moves = currentMoves();
    const isDriven = Object.keys(moves).length > 0;
    if (!isDriven && kept.has(place)) show(kept.get(place));
    if (!pictureWish) askForPicture(moves, isDriven);
    askForPixel();
  }
  showState();
}

function askForPicture(moves, isDriven) {
  const steps = playback && !isDriven ? Math.max(1, view.reach) : 0;
  for (let step = 0; step <= steps; step++) {
    const at = (place + step) % view.count;
    const text = wish("PictureWish", at, moves);
    if (isDriven ? !(shown?.view === view && shown.text === text) : !kept.has(at)) {
      pictureWish = { text, view, place: at, moves, isDriven };
      socket.send(text);
      return;
    }
  }
}

function askForPixel() {
  if (!pointer || pixelWish || shown?.view !== view || !shown.image) return;
  const text = wish("PixelWish", shown.place, shown.moves, pixelUnder(pointer));
  if (text !== answeredPixel) socket.send((pixelWish = text));
}

function pixelUnder({ clientX, clientY }) {
  const box = page.picture.getBoundingClientRect();
  return {
    x: Math.floor(((clientX - box.left) / box.width) * shown.news.width),
    y: Math.floor(((clientY - box.top) / box.height) * shown.news.height),
  };
}

// Playing. No frame is dropped: it waits for a slow one, and later loops come from `kept`.

function setPlaying(isPlaying) {
  cancelAnimationFrame(playback?.request);
  playback = isPlaying ? { due: performance.now(), times: [] } : null;
  page.play.setAttribute("aria-label", isPlaying ? "Pause" : "Play");
  if (isPlaying) playback.request = requestAnimationFrame(play);
}

function play(now) {
  playback.request = requestAnimationFrame(play);
  const period = 1000 / view.fps;
  if (now < playback.due || shown?.view !== view || shown.place !== place) return;
  // A job may have more frames a second than the screen.
  do {
    place = (place + 1) % view.count;
    playback.due = Math.max(playback.due + period, now - 20);
    playback.times = [...playback.times.slice(-47), now];
  } while (playback.due <= now && kept.has(place) && kept.has((place + 1) % view.count));
  update();
}

function goTo(wanted) {
  setPlaying(false);
  place = (wanted + view.count) % view.count;
  update();
}

// Fills with states

function showControls({ width, height, controls: found }) {
  for (const [key, { button }] of controls) {
    if (!found.some((each) => each.key === key)) {
      controls.delete(key);
      button.remove();
    }
  }
  for (const { key, states, seconds, box } of found) {
    const control = Object.assign(controls.get(key) ?? addControl(key), { states, seconds });
    const [x, y, across, down] = box.map((side, i) => `${(100 * side) / (i % 2 ? height : width)}%`);
    Object.assign(control.button.style, { left: x, top: y, width: across, height: down });
  }
}

function addControl(key) {
  const control = { button: element("button"), held: new Set(), moves: [], state: null };
  const { button } = control;
  const set = (name, isOn) => {
    control.held[isOn ? "add" : "delete"](name);
    drive(control);
  };
  const isPressKey = (event) => event.key === " " || event.key === "Enter";
  button.setAttribute("aria-label", key);
  button.onpointerenter = () => set("hover", true);
  button.onpointerleave = button.onpointercancel = () => {
    control.held.delete("press");
    set("hover", false);
  };
  button.onpointerdown = (event) => set("press", event.button === 0);
  button.onpointerup = () => set("press", false);
  button.addEventListener("keydown", (event) => isPressKey(event) && set("press", true));
  button.addEventListener("keyup", (event) => isPressKey(event) && set("press", false));
  button.addEventListener("focus", () => set("focus", true));
  button.addEventListener("blur", () => {
    control.held.delete("press");
    set("focus", false);
  });
  page.controls.append(button);
  controls.set(key, control);
  return control;
}

function drive(control) {
  const applies = (name) => control.held.has(name) && control.states.includes(name);
  const state = ["press", "hover", "focus"].find(applies) ?? null;
  if (state === control.state) return;
  control.state = state;
  control.moves.push({ state, time: performance.now() });
  followTransition(performance.now() + 1000 * control.seconds);
}

function followTransition(end) {
  const isOver = performance.now() > end;
  update();
  if (!isOver) requestAnimationFrame(() => followTransition(end));
}

// Times are in whole frames of the job, so that the server finds the same pictures in its cache.
function currentMoves() {
  const now = performance.now();
  const found = {};
  for (const [key, control] of controls) {
    const age = (move) => (now - move.time) / 1000;
    const { moves, seconds } = control;
    // A move that has run its course hides all before it.
    const hasEnded = (move, i) => age(move) - (moves[i + 1] ? age(moves[i + 1]) : 0) >= seconds;
    const settled = moves.findLastIndex(hasEnded);
    moves.splice(0, settled + (moves[settled]?.state === null ? 1 : 0));
    const timed = moves.map((move) => [move.state, Math.ceil(age(move) * view.fps)]);
    if (moves.length && hasEnded(moves[0], 0)) timed[0][1] = 2 ** 30;
    if (timed.length) found[key] = timed;
  }
  return found;
}

// Showing

function show(entry) {
  if (entry === shown) return;
  shown = entry;
  if (!entry.image) return;
  const { width, height } = entry.image;
  if (page.picture.width !== width || page.picture.height !== height) {
    Object.assign(page.picture, { width, height });
  }
  canvas.putImageData(entry.image, 0, 0);
  page.sheet.hidden = false;
  showControls(entry.news);
  layOut();
  page.picture.dispatchEvent(new Event("shown"));
}

// At 100%, a pixel of the picture is one of the screen.
function layOut() {
  if (!shown?.image) return;
  const { news } = shown;
  const [width, height] = [news.width * news.pixel_aspect, news.height];
  const margin = 2 * parseFloat(getComputedStyle(page.stage).padding);
  const [across, down] = [page.stage.offsetWidth - margin, page.stage.offsetHeight - margin];
  const fits = Math.min(across / width, down / height) * devicePixelRatio;
  const zoom = Number(page.zoom.value) || (fits > 1 ? Math.floor(fits) : fits);
  page.sheet.style.width = `${(width * zoom) / devicePixelRatio}px`;
  page.sheet.style.height = `${(height * zoom) / devicePixelRatio}px`;
  page.sheet.classList.toggle("enlarged", zoom > 1);
  const reduced = news.reduction > 1 ? `reduced ${news.reduction} times` : "";
  const facts = [`${news.width} × ${news.height}`, `${Math.round(100 * zoom)}%`, reduced];
  page.facts.textContent = [...facts, shown.view.format].filter(Boolean).join("  ·  ");
}

function showKept() {
  const strip = page.kept.getContext("2d");
  const scale = Math.min(1, 2000 / view.count);
  page.kept.width = view.count * scale;
  for (const [at, entry] of kept) {
    strip.fillStyle = entry.image ? "#6cb4ff" : "#ff7369";
    strip.fillRect(at * scale, 0, 1, 1);
  }
}

function showState() {
  const isCurrent = shown?.view === view && !jobComplaints.length;
  const complaints = isCurrent ? (shown.complaints ?? []) : jobComplaints;
  showComplaints(complaints);
  const isBehind = !isCurrent || (pictureWish && !playback);
  const state = !socket ? "gone" : complaints.length ? "failed" : isBehind ? "working" : "ready";
  document.body.dataset.state = state;
  const states = [...controls.values()].map((control) => control.state).filter(Boolean);
  const { seconds, device } = shown?.news ?? {};
  const words = {
    gone: "The preview has stopped",
    failed: "Waiting for a fix",
    working: progress || "Rendering…",
    ready: progress || `${Math.round(1000 * seconds)} ms on ${device}`,
  };
  page.status.textContent = [...new Set(states), words[state]].join("  ·  ");
  if (!view) return;
  page.scrubber.value = place;
  page.scrubber.setAttribute("aria-valuetext", frameAt(place));
  page.frame.textContent = frameAt(place);
  const times = playback?.times ?? [];
  const rate = (1000 * (times.length - 1)) / (times.at(-1) - times[0]);
  const reached = rate < 0.95 * view.fps ? `${Number(rate.toPrecision(2))} of ` : "";
  page.rate.textContent = `${reached}${Number(view.fps.toFixed(3))} fps`;
}

// It leaves them alone if they are the same, as the user may be selecting their text.
function showComplaints(complaints) {
  const all = JSON.stringify(complaints);
  if (page.errors.dataset.shown === all) return;
  page.errors.dataset.shown = all;
  page.errors.hidden = !complaints.length;
  page.errors.replaceChildren(
    ...complaints.map(({ text, line, quoted }) => {
      const item = element("li", text);
      if (line) {
        const code = item.appendChild(element("code"));
        code.append(element("span", line, "number"), element("span", quoted));
      }
      return item;
    }),
  );
}

function showNotices(notices) {
  page.notices.hidden = !notices.length;
  page.notices.replaceChildren(...notices.map((text) => element("li", text)));
}

function showPixel({ x, y, values }) {
  if (!pointer || !values.length || !shown.image) return page.pixel.replaceChildren();
  const { image, news } = shown;
  const at = 4 * (Math.floor(y / news.reduction) * image.width + Math.floor(x / news.reduction));
  const swatch = element("span", "", "swatch");
  swatch.style.background = `rgb(${image.data.slice(at, at + 3).join()})`;
  const numbers = [["x", x], ["y", y], ...values].map(([name, value]) => {
    const item = element("span", `${name} `);
    item.append(element("b", value));
    return item;
  });
  page.pixel.replaceChildren(...numbers.slice(0, 2), swatch, ...numbers.slice(2));
}

// The user

for (const name of CHOICES) {
  page[name].onchange = () => {
    chooseView();
    update();
  };
}
page.zoom.onchange = layOut;
page.backdrop.onchange = () => (page.sheet.dataset.backdrop = page.backdrop.value);
// A browser may bring back the menu's choice when the page is loaded again.
addEventListener("pageshow", page.backdrop.onchange);
// After a choice with the pointer, Space and the arrows work the scrubber, and not that menu.
for (const menu of document.querySelectorAll("select")) {
  let isByKey = false;
  menu.addEventListener("keydown", () => (isByKey = true));
  menu.addEventListener("mousedown", () => (isByKey = false));
  menu.addEventListener("change", () => isByKey || menu.blur());
}
new ResizeObserver(layOut).observe(page.stage);
page.scrubber.oninput = () => goTo(Number(page.scrubber.value));
page.play.onclick = () => {
  setPlaying(!playback);
  update();
};
page.sheet.onpointermove = (event) => {
  pointer = event;
  update();
};
page.sheet.onpointerleave = () => {
  pointer = null;
  answeredPixel = "";
  page.pixel.replaceChildren();
};
document.onkeydown = (event) => {
  const isPlain = !(event.altKey || event.ctrlKey || event.metaKey);
  const isTaken = event.target.matches(event.key === " " ? "select, button" : "select");
  const action = {
    " ": () => page.play.click(),
    ArrowLeft: () => goTo(place - 1),
    ArrowRight: () => goTo(place + 1),
    Home: () => goTo(0),
    End: () => goTo(-1),
  }[event.key];
  if (action && isPlain && !isTaken && view?.count > 1) {
    event.preventDefault();
    action();
  }
};

connect();
