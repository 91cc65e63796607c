// Choosing a class: from the list of all, by its key, or by typing a part of its name.

import { byId, element, grouped, wrappable } from "./dom.js";
import { isMeant, noteChange } from "./presses.js";

const [choice, finder, list, dialog] = ["choice", "finder", "classes", "confirm"].map(byId);
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").replace(/[\s_-]+/g, " ").toLowerCase();

export class Picker {
  #classes = [];
  #offered = "";
  #nearby = [];
  takesLetters = false;
  #options = [];
  #selected = -1;
  #choose;

  constructor(choose) {
    this.#choose = choose;
    finder.addEventListener("input", () => this.#list());
    for (const part of [finder, list]) part.addEventListener("keydown", (event) => this.#onKey(event));
    list.addEventListener("mousedown", (event) => event.preventDefault()); // the field keeps the focus
    byId("cancel").onclick = (event) => isMeant(event) && dialog.close();
  }

  classFor(key) {
    return this.#classes.find((one) => one.key === key)?.name;
  }

  get isEnabled() {
    return !choice.disabled;
  }

  search(text) {
    if (!this.isEnabled) return;
    finder.value = text;
    finder.focus({ preventScroll: true });
    this.#list();
  }

  // Where there are too many for keys, the classes of the record's neighbours are listed first.
  offer(classes, record) {
    const offered = JSON.stringify([classes, record?.neighbours]);
    if (offered === this.#offered) return;
    [this.#classes, this.#offered] = [classes, offered];
    const hasKeys = classes.some((one) => one.key);
    // Where classes are found by typing, or a letter is one, the commands need Alt.
    this.takesLetters = classes.length > 10 || classes.some((one) => /^\p{L}$/u.test(one.name));
    document.body.classList.toggle("with-alt", this.takesLetters);
    noteChange();
    this.#nearby = hasKeys ? [] : (record?.neighbours ?? []).map((one) => one.label);
    finder.placeholder = hasKeys || !classes.length ? "Find or add a class" : `Find among ${grouped(classes.length)} classes`;
    const isNarrow = hasKeys && classes.every((one) => !one.description && one.name.length <= 16);
    const across = !isNarrow ? 1 : classes.every((one) => one.name.length <= 3) ? 5 : 3; // on a phone
    list.classList.toggle("short-names", isNarrow);
    list.classList.toggle("tiny-names", across === 5);
    list.classList.toggle("many", classes.length > 10);
    const described = classes.filter((one) => one.description).length;
    list.style.setProperty("--rows", Math.max(2, isNarrow ? Math.ceil(classes.length / across) : classes.length + 0.4 * described));
    this.#list();
  }

  enterList() {
    list.focus();
    this.#select(0);
  }

  enable(enabled) {
    choice.disabled = list.inert = !enabled;
    if (!enabled) dialog.close();
  }

  reset() {
    finder.value = "";
    this.#list();
  }

  #matches(typed) {
    const wanted = folded(typed);
    const has = (text) => wanted.split(" ").every((word) => folded(text).includes(word));
    const near = ({ name }) => (this.#nearby.includes(name) ? this.#nearby.indexOf(name) : this.#nearby.length);
    // A class that a reviewer added comes after the known ones, unless all of its name is typed.
    const rank = (one) =>
      [
        one.name === typed,
        folded(one.name) === wanted,
        !one.new && folded(one.name).startsWith(wanted),
        !one.new && has(one.name),
        has(one.name),
        has(`${one.name} ${one.description ?? ""}`),
      ].indexOf(true);
    const ranked = this.#classes.map((one) => [typed ? rank(one) : 0, near(one), one]).filter(([place]) => place >= 0);
    return ranked.sort((first, second) => first[0] - second[0] || first[1] - second[1]).map(([, , one]) => one);
  }

  #list() {
    const typed = finder.value.trim();
    const found = this.#matches(typed);
    const isNew = typed && found[0]?.name !== typed;
    this.#options = [...found.map((one) => () => this.#choose(one.name))];
    const rows = found.map((one) => [
      one.key && element("kbd", { ariaHidden: true }, one.key),
      element("div", {}, element("b", {}, wrappable(one.name)), one.description && element("p", { className: "note" }, one.description)),
      (one.new || this.#nearby.includes(one.name)) && element("span", { className: "note" }, one.new ? "new" : "nearby"),
    ]);
    if (isNew) {
      this.#options.push(() => this.#confirm(typed, found[0]?.name));
      rows.push([element("div", { className: "muted" }, `Add “${typed}” as a new class…`)]);
    }
    const option = (parts, at) =>
      element("li", { id: `class-${at}`, role: "option", onclick: (event) => isMeant(event) && this.#options[at]() }, parts);
    list.replaceChildren(...rows.map(option));
    list.scrollTop = 0;
    this.#select(typed && found.length ? 0 : -1); // so that Enter alone never turns a typing slip into a class
  }

  #confirm(name, similar) {
    byId("confirm-title").textContent = `Add the class “${name}”?`;
    byId("confirm-similar").textContent = similar ? `There is already a class “${similar}”.` : "No class has that name.";
    byId("add").onclick = (event) => isMeant(event) && (dialog.close(), this.#choose(name));
    dialog.showModal();
    noteChange();
  }

  #select(at) {
    this.#selected = at;
    [...list.children].forEach((option, place) => (option.ariaSelected = place === at));
    list.children[at]?.scrollIntoView({ block: "nearest" });
    for (const part of [finder, list]) {
      if (at < 0) part.removeAttribute("aria-activedescendant");
      else part.setAttribute("aria-activedescendant", `class-${at}`);
    }
  }

  #onKey(event) {
    if (event.isComposing) return;
    if (event.key === "ArrowDown") this.#select(Math.min(this.#selected + 1, this.#options.length - 1));
    else if (event.key === "ArrowUp") this.#select(Math.max(this.#selected - 1, -1));
    else if (event.key === "Enter") this.#options[this.#selected]?.();
    else if (event.key === "Escape") {
      finder.value = "";
      event.target.blur();
      this.#list();
    } else return;
    event.preventDefault();
  }
}
