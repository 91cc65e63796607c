// A note stays in the tab until its answer is saved, so that a reload, a sign-in or a conflict does not lose it.

import { byId } from "./dom.js";

const field = byId("note");
const nameOf = ({ id, digest }) => `note ${new URL(".", location).pathname} ${id} ${digest}`;
let current = null;

field.addEventListener("input", () => current && keepNote(current, field.value));

export function keepNote(record, text) {
  if (text) sessionStorage.setItem(nameOf(record), text);
  else sessionStorage.removeItem(nameOf(record));
}

export function showNote(record) {
  current = record;
  field.value = (record && sessionStorage.getItem(nameOf(record))) ?? "";
}
