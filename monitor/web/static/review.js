// The review page: one record at a time, and one answer at a time.

import { recordParts } from "./card.js";
import { Picker } from "./classes.js";
import { byId, element, grouped, say } from "./dom.js";
import { listenForKeys } from "./keys.js";
import { fetchAhead } from "./media.js";
import { keepNote, showNote } from "./notes.js";
import { isMeant, noteChange } from "./presses.js";
import { modelParts, queueParts } from "./render.js";
import { UNSENT, isNamed, newKey, request, save } from "./requests.js";

const POLL = 2000; // milliseconds
const AWAY = 3_600_000; // without a key or a touch, after which the page stops keeping its record
const [article, model, lost, empty] = ["record", "model", "lost", "empty"].map(byId);
const lastOpen = `open record ${location.pathname}`;
const picker = new Picker(label);
let [record, lastStep, sentLater] = [null, null, null];
let [busy, offline, activeAt, turn] = [false, false, Date.now(), 0];

const named = (one) => (one ? { id: one.id, digest: one.digest } : {});
const isSame = (one, other) => one?.id === other?.id && one?.digest === other?.digest;

function show(view) {
  const changed = !isSame(view.record, record);
  [record, lastStep] = [view.record, view.undo];
  lost.hidden = true;
  empty.hidden = Boolean(record);
  byId("undo").title = lastStep ? `Take back your answer to ${lastStep.id}` : "";
  if (view.note) keepNote(record, view.note);
  showAround(view);
  if (!record) showEmpty(view);
  if (changed || !record) showRecord(changed);
}

function showAround({ queue, classes }) {
  showQueue(queue);
  picker.offer(classes, record);
}

function showRecord(changed) {
  article.hidden = byId("skip").disabled = byId("cannot-tell").disabled = byId("ask").disabled = !record;
  picker.enable(Boolean(record));
  if (!changed) return;
  sessionStorage.setItem(lastOpen, JSON.stringify(named(record)));
  article.replaceChildren(...(record ? recordParts(record) : []));
  article.scrollTo(0, 0);
  showModel(null);
  picker.reset();
  showNote(record);
  if (record?.media.some(({ own }) => own.address)) request("ahead").then(({ media }) => fetchAhead(media), () => {});
  noteChange();
  if (!byId("naming").open) document.activeElement.blur(); // or Space would press a button again
}

function showEmpty({ queue, skipped }) {
  const [title, text] =
    queue.left_today === 0
      ? ["Today’s capacity is used", `The team takes ${grouped(queue.capacity)} records a day. The rest wait, the most urgent first.`]
      : ["Nothing to review", "New records appear here as they arrive."];
  empty.querySelector("h2").textContent = title;
  empty.querySelector("p").textContent = text;
  byId("unskip").hidden = !skipped || queue.left_today === 0;
  byId("unskip").textContent = `Show the ${skipped === 1 ? "record" : `${grouped(skipped)} records`} that you skipped`;
}

// The next record waits for the reviewer, whose finger may already be on its way to a class.
function showLost(reason) {
  byId("lost-page").href = `record?${new URLSearchParams(named(record))}`;
  byId("lost-page").hidden = reason.includes("erased") || !("allowed" in byId("lost-page").dataset);
  record = null;
  showRecord(true);
  lost.hidden = false;
  lost.querySelector("p").textContent = reason;
  lost.focus(); // not its button, which the next space of a note would press
}

function showModel(view) {
  model.replaceChildren(...(view ? modelParts(view) : []));
  model.hidden = !view;
  byId("ask").ariaExpanded = Boolean(view);
}

function showQueue(queue) {
  const kept = `Kafka does not answer. Labels are kept, and sent when it does: ${grouped(queue.unsent)} so far.`;
  const notices = [...queue.notices, ...(queue.unsent ? [kept] : [])];
  byId("queue").replaceChildren(...queueParts(queue));
  if (notices.join("") !== byId("notices").textContent) {
    byId("notices").replaceChildren(...notices.map((text) => element("p", { className: "notice" }, text)));
  }
  if (sentLater && !queue.unsent) say(`${sentLater} Kafka has it now.`);
  if (!queue.unsent) sentLater = null;
}

// A press during a request is dropped: it would answer a record that the reviewer has not seen.
async function act(action, order, done) {
  if (busy) return;
  [busy, turn] = [true, turn + 1];
  document.querySelector("main").classList.add("busy");
  try {
    const view = await save(action, order);
    sentLater = null;
    if (order.id) keepNote(order, "");
    show(view);
    if (view.sent === false) sentLater = done(view);
    say(sentLater ? `${sentLater} ${UNSENT}` : done(view));
  } catch (error) {
    const isLost = error.status === 409 && order.id;
    say(isLost ? "Your answer was not saved." : error.message, true);
    if (isLost) showLost(error.message);
    else if (error.status === 409) lastStep = null; // the next Undo goes on to the step before
  } finally {
    busy = false;
    document.querySelector("main").classList.remove("busy");
  }
}

function answer(action, fields, done) {
  if (record && isNamed()) act(action, { ...named(record), key: newKey(), note: byId("note").value, ...fields }, () => done);
}

function label(name) {
  answer("label", { label: name }, `Labeled ${record?.id} as ${name}.`);
}

async function undo() {
  if (busy || !isNamed()) return;
  // An undo names its step, so that a retry takes back no other. The name may have changed since the last view.
  lastStep ??= await request("last-step", {}).catch(() => null);
  if (!lastStep) return say("There is nothing to undo.");
  act("undo", { key: lastStep.key }, (view) => `Took back your answer to ${view.record?.id}. ${view.decided ?? ""}`.trim());
}

async function toggleModel() {
  const asked = record;
  if (!asked || !model.hidden) return showModel(null);
  try {
    const view = await request("model", named(asked));
    if (isSame(record, asked)) showModel(view);
  } catch (error) {
    say(error.message, true);
  }
}

// Keeps the open record, or looks for one. A reply that an answer has overtaken is dropped.
async function poll() {
  const [asked, isHere] = [turn, Date.now() - activeAt < AWAY];
  const ifCurrent = (use) => (reply) => turn === asked && use(reply);
  try {
    if (busy) return;
    if (record && isHere) await request("keep", named(record)).then(ifCurrent(showAround));
    else if (record || !lost.hidden || !isHere || document.hidden) await request("queue").then(ifCurrent(showQueue));
    else await request("next", JSON.parse(sessionStorage.getItem(lastOpen) ?? "{}")).then(ifCurrent(show));
    if (offline && turn === asked) say("");
    offline = false;
  } catch (error) {
    if (turn !== asked) return;
    if (error.status === 409) showLost(error.message);
    else say(error.message, (offline = true));
  } finally {
    setTimeout(poll, POLL);
  }
}

const commands = {
  x: () => answer("cannot-tell", {}, `Left ${record?.id} to a lead, as “cannot tell”.`),
  s: () => answer("skip", {}, `Skipped ${record?.id}.`),
  u: undo,
  m: toggleModel,
};
const buttons = {
  "cannot-tell": commands.x,
  skip: commands.s,
  undo,
  continue: () => act("next", {}, () => ""),
  unskip: () => act("unskip", {}, () => ""),
};
for (const [id, action] of Object.entries(buttons)) byId(id).onclick = (event) => isMeant(event) && action();
byId("ask").onclick = toggleModel;
// On a phone, a field that loses the focus takes the keyboard with it, and the button moves from under the finger.
document.querySelector(".actions").addEventListener("mousedown", (event) => event.preventDefault());
byId("naming").addEventListener("submit", () => (lastStep = null));
for (const type of ["keydown", "pointerdown", "wheel"]) addEventListener(type, () => (activeAt = Date.now()));
addEventListener("pagehide", () => request("leave", {}).catch(() => {}));
listenForKeys(picker, label, commands);
isNamed();
poll();
