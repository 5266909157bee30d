// Each request waits for the one before it, so a slow link sees fewer pictures, never old ones.
const PERIOD_MS = 120;
const TIMEOUT_MS = 5000;
const main = document.querySelector("main");
const template = document.querySelector("template").content.firstElementChild;

async function get(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  return response.ok ? response : null;
}

function row(text, note) {
  const item = document.createElement("li");
  const aside = document.createElement("span");
  aside.textContent = note;
  item.append(text, aside);
  return item;
}

function describe(event) {
  const ahead = event.horizon ? ` in ${event.horizon} s` : "";
  const zones = event.zones.length ? ` (${event.zones.join(", ")})` : "";
  const who = `${event.subject_label}#${event.subject}`;
  const what = event.object === null ? "" : ` ${event.object_label}#${event.object}`;
  return `${who} ${event.predicate}${what}${ahead}${zones}`;
}

function eventRow(event) {
  return row(describe(event), `${event.seconds.toFixed(0)} s`);
}

// A picture that is shown already is kept, so that it is not fetched again.
function showRecent(strip, number, events) {
  const shown = new Map([...strip.children].map((figure) => [figure.dataset.id, figure]));
  if (events.every((event) => shown.has(event.id)) && shown.size === events.length) return;
  const made = (event) => {
    const [figure, image, caption] = ["figure", "img", "figcaption"].map((tag) => document.createElement(tag));
    const when = event.captured ? new Date(1000 * event.captured).toLocaleTimeString() : `${event.start.toFixed(1)} s`;
    Object.assign(image, { src: `${number}/${event.id}.jpg`, alt: "" });
    caption.textContent = `${when} · ${describe(event)}`;
    figure.dataset.id = event.id;
    figure.append(image, caption);
    return figure;
  };
  strip.replaceChildren(...events.map((event) => shown.get(event.id) ?? made(event)));
}

function figures({ fps, load }) {
  const parts = [`${fps.toFixed(1)} FPS`];
  if (load) {
    parts.push(`${load.keyframe_rate.toFixed(1)} keyframes/s`);
    parts.push(`lag ${load.lag.toFixed(2)} s`, `${load.dropped} dropped`);
  }
  return parts.join(" · ");
}

async function showPicture(canvas, number, frame) {
  if (frame !== null && canvas.dataset.frame !== String(frame)) {
    const response = await get(`${number}.jpg`);
    if (!response) return;
    const picture = await createImageBitmap(await response.blob());
    [canvas.width, canvas.height] = [picture.width, picture.height];
    canvas.getContext("2d").drawImage(picture, 0, 0);
    picture.close();
  }
  canvas.dataset.frame = frame;
  canvas.hidden = frame === null;
}

function show(source, number) {
  const tile = main.children[number] ?? main.appendChild(template.cloneNode(true));
  const state = source.load?.overloaded ? "overloaded" : source.state;
  const running = source.frame !== null;
  const rows = source.events.map(eventRow);
  if (source.more) rows.push(row("", `and ${source.more} more`));
  if (running && !rows.length) rows.push(row("No events", ""));
  tile.querySelector("h2").textContent = source.name;
  Object.assign(tile.querySelector(".state"), { textContent: state, className: `state ${state}` });
  tile.querySelector(".reason").textContent = source.reason;
  tile.querySelector(".figures").textContent = running ? figures(source) : "";
  tile.querySelector("ul").replaceChildren(...rows);
  showRecent(tile.querySelector(".recent"), number, source.recent);
  return showPicture(tile.querySelector("canvas"), number, source.frame);
}

async function refresh() {
  let answers = true;
  try {
    if (!document.hidden) {
      const sources = await (await get("state")).json();
      while (main.children.length > sources.length) main.lastChild.remove();
      await Promise.all(sources.map(show));
    }
  } catch {
    answers = false;
  }
  document.querySelector("#gone").hidden = answers;
  main.classList.toggle("stale", !answers);
  setTimeout(refresh, answers ? PERIOD_MS : 1000);
}

refresh();
