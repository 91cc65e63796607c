// Strings are only ever appended as text nodes, so a record cannot bring markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat(Infinity).filter(Boolean));
  return made;
}

export const note = (...text) => element("p", { className: "note" }, ...text);
export const link = (text) =>
  /^https?:\/\/\S+$/i.test(text) ? element("a", { href: text, target: "_blank", rel: "noopener noreferrer" }, text) : text;
export const grouped = (number) => number.toLocaleString("en");

// A name such as card_not_working may wrap between its words, and nowhere else.
export const wrappable = (name) => name.split(/(?<=[_./])(?=\p{L})/u).map((word, at) => [at && element("wbr"), word]);

export const pairs = (rows) =>
  element("dl", {}, rows.map(([name, ...parts]) => [element("dt", {}, wrappable(name)), element("dd", {}, ...parts)]));

export function say(text, isProblem = false) {
  byId("status").textContent = text;
  byId("status").classList.toggle("problem", isProblem);
}

export function reloadSaying(...outcome) {
  sessionStorage.setItem("outcome", JSON.stringify(outcome));
  location.reload();
}

if (byId("status")) {
  say(...JSON.parse(sessionStorage.getItem("outcome") ?? '[""]'));
  sessionStorage.removeItem("outcome");
}
