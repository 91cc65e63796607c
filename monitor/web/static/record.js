// The page of one record, where its label is changed.

import { recordParts } from "./card.js";
import { Picker } from "./classes.js";
import { byId, reloadSaying, say } from "./dom.js";
import { listenForKeys } from "./keys.js";
import { keepNote, showNote } from "./notes.js";
import { isMeant, noteChange } from "./presses.js";
import { UNSENT, isNamed, newKey, request, save } from "./requests.js";

const main = document.querySelector("main");
const { id, digest } = main.dataset;
const label = (name) => change("correct", { label: name }, `Labeled it as ${name}.`);
const picker = new Picker(label);

async function change(action, fields, done) {
  if (main.classList.contains("busy") || !isNamed()) return;
  main.classList.add("busy");
  const order = { id, digest, seen: Number(main.dataset.seen), key: newKey(), note: byId("note").value, ...fields };
  try {
    const { sent } = await save(action, order);
    keepNote({ id, digest }, "");
    reloadSaying(sent ? done : `${done} ${UNSENT}`, false);
  } catch (error) {
    if (error.status === 409) return reloadSaying(error.message, true);
    say(error.message, true);
    main.classList.remove("busy");
  }
}

showNote({ id, digest });
byId("withdraw").onclick = (event) => isMeant(event) && change("withdraw", {}, "Withdrew the label.");
const mayChange = !document.querySelector(".answering").hidden;
if (mayChange) listenForKeys(picker, label, {});
try {
  const { record, classes } = await request(`card?${new URLSearchParams({ id, digest })}`);
  if (record) byId("record").replaceChildren(...recordParts(record));
  picker.offer(classes, record);
  picker.enable(mayChange);
  noteChange();
} catch (error) {
  say(error.message, true);
}
