// The keyboard. Letters and digits are commands, except while a field is being typed in.

import { byId, say } from "./dom.js";
import { isMeant } from "./presses.js";

const PAUSE = 700; // milliseconds without a key, after which typing has ended
const [reviewer, finder, note] = ["reviewer", "finder", "note"].map(byId);

export function listenForKeys(picker, label, commands) {
  let [namedAt, strayAt] = [-Infinity, -Infinity];
  const focus = (field) => () => field.focus({ preventScroll: true });
  const all = { ...commands, "/": focus(finder), n: focus(note) };
  reviewer.addEventListener("input", (event) => (namedAt = event.timeStamp));
  reviewer.addEventListener("pointerdown", () => (namedAt = Infinity)); // whoever clicks into it means to edit it
  note.addEventListener("keydown", ({ key, isComposing }) => !isComposing && ["Enter", "Escape"].includes(key) && note.blur());

  // Someone who typed a name and then read the record has finished it, unless it visibly waits for a number.
  const endsName = ({ target, key, timeStamp }) =>
    target === reviewer &&
    (picker.classFor(key) || key === "/") &&
    timeStamp - namedAt > PAUSE &&
    /[^\s_#-]$/.test(reviewer.value);

  addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.repeat || byId("confirm").open) return;
    const isTyping = event.target.tagName === "INPUT";
    if (event.key === "ArrowDown" && event.target === document.body && !finder.matches(":disabled")) {
      event.preventDefault();
      return picker.enterList();
    }
    if (endsName(event)) reviewer.blur();
    else if (isTyping && (!event.altKey || event.getModifierState("AltGraph"))) return;
    // With Alt, a Mac sends another character.
    const key = event.altKey ? event.code.replace("Key", "").toLowerCase() : event.key.toLowerCase();
    const name = picker.classFor(key);
    const action = name ? () => label(name) : Object.hasOwn(all, key) && all[key];
    const isLetter = /^\p{L}$/u.test(event.key) && !event.altKey;
    // A word typed without the field would run the commands among its letters.
    if (isLetter && (!action || event.timeStamp - strayAt < PAUSE)) {
      strayAt = event.timeStamp;
      say("To find a class by its name, press / first.");
    } else if (action) {
      event.preventDefault();
      if (["/", "n", "m"].includes(key) || isMeant(event)) action();
    }
  });
}
