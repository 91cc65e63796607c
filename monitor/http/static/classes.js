// Choosing a class: by its key while there are few, and by type-ahead always.

import { element } from "./render.js";

const DIGITS = [..."1234567890"];
const MATCHES_SHOWN = 8;
const [keys, finder, matches] = ["keys", "finder", "matches"].map((id) => document.getElementById(id));
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

export class Picker {
  #classes = [];
  #byKey = new Map();
  #options = [];
  #selected = -1;
  #choose;

  constructor(choose) {
    this.#choose = choose;
    for (const type of ["input", "focus", "blur"]) finder.addEventListener(type, () => this.#search());
    finder.addEventListener("keydown", (event) => this.#onKey(event));
    matches.addEventListener("mousedown", (event) => event.preventDefault()); // the field keeps the focus
  }

  get hasKeys() {
    return this.#byKey.size > 0;
  }

  classFor(key) {
    return this.#byKey.get(key);
  }

  offer(classes) {
    if (JSON.stringify(classes) === JSON.stringify(this.#classes)) return;
    const few = classes.length <= DIGITS.length;
    this.#classes = classes;
    // A key never changes its meaning under the reviewer's fingers, and a class called 0 is on the key 0.
    this.#byKey = new Map([...this.#byKey].filter(([, name]) => classes.includes(name)));
    const keyless = () => (few ? classes.filter((name) => ![...this.#byKey.values()].includes(name)) : []);
    for (const name of keyless()) if (DIGITS.includes(name) && !this.#byKey.has(name)) this.#byKey.set(name, name);
    for (const name of keyless()) this.#byKey.set(DIGITS.find((key) => !this.#byKey.has(key)), name);
    const button = ([key, name]) =>
      element("button", { onclick: () => this.#choose(name), ariaKeyShortcuts: key }, element("kbd", {}, key), name);
    keys.replaceChildren(...[...this.#byKey].map(button));
    finder.placeholder = few ? "Another class…" : `Find among ${classes.length.toLocaleString("en")} classes…`;
  }

  reset() {
    finder.value = "";
    if (this.hasKeys) finder.blur();
    this.#search();
  }

  #search() {
    const typed = finder.value.trim();
    const wanted = folded(typed);
    const words = wanted.split(/\s+/);
    const rank = (name) => (name === typed ? 0 : folded(name) === wanted ? 1 : folded(name).startsWith(wanted) ? 2 : 3);
    const found = (typed ? this.#classes : [])
      .filter((name) => words.every((word) => folded(name).includes(word)))
      .sort((first, second) => rank(first) - rank(second));
    this.#options = found.slice(0, MATCHES_SHOWN).map((name) => [name, name]);
    const more = found.length - this.#options.length;
    if (typed && found[0] !== typed) this.#options.push([typed, `Add the new class “${typed}”`]);
    const option = ([name, text], at) =>
      element("li", { id: `match-${at}`, role: "option", onclick: () => this.#choose(name) }, text);
    const hints = [
      more && `${more.toLocaleString("en")} more: type to narrow them down.`,
      typed && !found.length && "Press ↓ and Enter to add it.",
      !typed && !this.hasKeys && document.activeElement === finder && "While typing here, hold Alt for S, U and M.",
    ].filter(Boolean);
    const rows = [...this.#options.map(option), ...hints.map((hint) => element("li", { className: "note" }, hint))];
    matches.replaceChildren(...rows);
    finder.ariaExpanded = this.#options.length > 0;
    this.#select(found.length ? 0 : -1); // so that Enter alone never turns a typing slip into a class
  }

  #select(at) {
    this.#selected = at;
    this.#options.forEach((_, place) => (matches.children[place].ariaSelected = place === at));
    finder.setAttribute("aria-activedescendant", at < 0 ? "" : `match-${at}`);
  }

  #onKey(event) {
    const last = this.#options.length - 1;
    if (event.isComposing) return;
    if (event.key === "ArrowDown") this.#select(Math.min(this.#selected + 1, last));
    else if (event.key === "ArrowUp") this.#select(Math.max(this.#selected - 1, -1));
    else if (event.key === "Enter" && this.#selected >= 0) this.#choose(this.#options[this.#selected][0]);
    else if (event.key === "Escape") {
      finder.value = "";
      finder.blur();
    } else return;
    event.preventDefault();
  }
}
