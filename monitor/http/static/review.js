// The review page: one record at a time, and one request at a time.

import { Picker } from "./classes.js";
import { modelParts, queueParts, recordParts } from "./render.js";

const POLL_MILLISECONDS = 2000;
const byId = (id) => document.getElementById(id);
const [reviewer, finder, model, status] = ["reviewer", "finder", "model", "status"].map(byId);
const seat = crypto.getRandomValues(new Uint32Array(4)).join("-");
const picker = new Picker(label);
let record = null;
let busy = false;
let offline = false;

async function request(path, order) {
  const body = JSON.stringify({ seat, id: record?.id, reviewer: reviewer.value, ...order });
  const options = order && { method: "POST", headers: { "content-type": "application/json" }, body, keepalive: true };
  const reply = await fetch(`review/${path}`, options).catch(() => {
    throw new Error("The monitor does not answer.");
  });
  if (reply.status === 401) location.reload(); // which asks to sign in again
  if (reply.ok) return reply.json();
  const problem = await reply.json().catch(() => ({ detail: `The monitor answered ${reply.status}.` }));
  throw Object.assign(new Error(problem.detail), { status: reply.status });
}

function say(text, isProblem = false) {
  status.textContent = text;
  status.classList.toggle("problem", isProblem);
}

function show(view) {
  const changed = view.record?.id !== record?.id;
  record = view.record;
  picker.offer(view.classes);
  byId("record").hidden = byId("choice").disabled = byId("skip").disabled = byId("ask").disabled = !record;
  byId("empty").hidden = Boolean(record);
  if (!changed) return;
  byId("record").replaceChildren(...(record ? recordParts(record) : []));
  model.hidden = true;
  model.replaceChildren();
  scrollTo(0, 0);
  picker.reset();
  if (document.activeElement.tagName === "BUTTON") document.activeElement.blur(); // or Space would press it again
  if (document.activeElement !== reviewer) focusChoice();
}

function focusChoice() {
  if (!picker.hasKeys) finder.focus({ preventScroll: true });
}

// A key pressed during a request is dropped: it would label a record that the reviewer has not seen.
async function act(action, order, done) {
  if (busy) return;
  document.body.ariaBusy = busy = true;
  try {
    show(await request(action, order));
    if (done) say(done);
  } catch (error) {
    say(error.message, true);
    if (error.status === 409) await request("next", {}).then(show, () => {});
  } finally {
    document.body.ariaBusy = busy = false;
  }
  if (action !== "next") setTimeout(count, 300); // once the label has come round
}

function isNamed() {
  if (reviewer.value.trim()) return true;
  say("Type your name and press Enter. It is sent with each label.");
  reviewer.focus();
  return false;
}

function label(name) {
  if (record && isNamed()) act("label", { label: name }, `Labeled ${record.id} as ${name}.`);
}

const commands = {
  s: () => record && act("skip", {}, `Skipped ${record.id}.`),
  u: () => isNamed() && act("undo", {}, "Undone. This record has no label now."),
  m: async () => {
    const asked = record;
    if (!asked || !model.hidden) return (model.hidden = true);
    try {
      const view = await request("model", {});
      if (record?.id !== asked.id) return;
      model.replaceChildren(...modelParts(view));
      model.hidden = false;
    } catch (error) {
      say(error.message, true);
    }
  },
};

async function count() {
  try {
    byId("queue").replaceChildren(...queueParts(await request("queue")));
    if (offline) say("");
    offline = false;
  } catch (error) {
    say(error.message, (offline = true));
  }
}

async function poll() {
  if (!document.hidden) { // a page in the background takes no record
    if (!record) await act("next", {});
    await count();
  }
  setTimeout(poll, POLL_MILLISECONDS);
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.repeat) return;
  if (event.target.tagName === "INPUT" && !event.altKey) return;
  // With Alt, a Mac sends another character.
  const command = commands[(event.altKey ? event.code.replace("Key", "") : event.key).toLowerCase()];
  if (command) command();
  else if (event.altKey) return;
  else if (event.key === "/") finder.focus();
  else if (picker.classFor(event.key)) label(picker.classFor(event.key));
  else return;
  event.preventDefault();
});
addEventListener("pagehide", () => request("leave", {}));
byId("skip").onclick = commands.s;
byId("undo").onclick = commands.u;
byId("ask").onclick = commands.m;
reviewer.oninput = () => localStorage.setItem("reviewer", reviewer.value);
reviewer.onkeydown = (event) => {
  if (event.key !== "Enter" || !isNamed()) return;
  say("");
  reviewer.blur();
  focusChoice();
};

reviewer.value ||= localStorage.getItem("reviewer") ?? "";
isNamed();
poll();
