// The keyboard. Digits are classes, a lone letter is a command, and a word is a search for a class.

import { byId } from "./dom.js";
import { isMeant } from "./presses.js";

const WORD = 450; // milliseconds that a command waits, in case its letter begins a word
const PAUSE = 900; // without a key, after which typing has ended
const [finder, note] = ["finder", "note"].map(byId);

export function listenForKeys(picker, label, commands) {
  let [waiting, typedAt] = [null, -Infinity];
  const focus = (field) => () => field.focus({ preventScroll: true });
  const all = { ...commands, n: focus(note) };
  const run = (key, event) => (["n", "m"].includes(key) || isMeant(event)) && all[key]();
  const callOff = () => {
    clearTimeout(waiting?.timer);
    waiting = null;
  };
  note.addEventListener("keydown", ({ key, isComposing }) => !isComposing && ["Enter", "Escape"].includes(key) && note.blur());
  addEventListener("pointerdown", callOff);

  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.repeat || document.querySelector("dialog[open]")) return;
    if (event.key === "ArrowDown" && event.target === document.body && picker.isEnabled) {
      event.preventDefault();
      return picker.enterList();
    }
    if (event.altKey && !event.getModifierState("AltGraph")) {
      const key = event.code.replace("Key", "").toLowerCase(); // with Alt, a Mac sends another character
      if (Object.hasOwn(all, key)) event.preventDefault(), run(key, event);
      return;
    }
    if (["Enter", "Escape"].includes(event.key)) typedAt = -Infinity;
    if (event.key.length > 1) return;
    const [key, begun] = [event.key.toLowerCase(), waiting?.key ?? ""];
    if (event.target.tagName === "INPUT") return void (typedAt = event.timeStamp);
    if (event.timeStamp - typedAt < PAUSE) {
      typedAt = event.timeStamp; // the rest of a text whose field has gone
      return event.preventDefault();
    }
    const name = !begun && picker.classFor(key);
    if (!(name || begun || /[\p{L}\p{N}/]/u.test(key))) return;
    event.preventDefault();
    if (name) return isMeant(event) && label(name);
    if (key === "/") return callOff(), focus(finder)();
    if (key === begun.toLowerCase()) return; // a double press
    if (!begun && Object.hasOwn(all, key) && !picker.takesLetters) {
      waiting = { key: event.key, timer: setTimeout(() => (callOff(), run(key, event)), WORD) };
      return;
    }
    callOff();
    typedAt = event.timeStamp;
    picker.search(begun + event.key);
  });
}
