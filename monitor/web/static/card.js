// A record, beside its nearest labeled rows.

import { element, grouped, link, note, pairs, wrappable } from "./dom.js";
import { mediaPart } from "./media.js";

const [SHORT, MEDIUM, LONG] = [90, 320, 1500]; // characters shown before "Show all"

function value(text, most) {
  if (!text) return element("div", { className: "value absent" }, text === null ? "missing" : "empty");
  if (link(text) !== text) return element("div", { className: "value address" }, link(text));
  const [, leading, tail] = text.match(/^(-?\d+\.0*\d{6})(\d{3,})$/) ?? []; // all digits are there, the far ones paler
  if (tail) return element("div", { className: "value" }, leading, element("span", { className: "muted" }, tail));
  const start = [...text.slice(0, 2 * most)].slice(0, most).join("").split("\n", most / 30).join("\n");
  if (text.length <= 1.2 * start.length) return element("div", { className: "value" }, text);
  const shown = element("span", {}, `${start}… `);
  const toggle = element("button", { className: "plain", ariaExpanded: false }, `Show all ${grouped(text.length)} characters`);
  const closedText = toggle.textContent;
  toggle.onclick = () => {
    const open = whole.classList.toggle("open");
    shown.textContent = open ? `${text} ` : `${start}… `;
    Object.assign(toggle, { ariaExpanded: open, textContent: open ? "Show less" : closedText });
  };
  const whole = element("div", { className: "value" }, shown, toggle);
  return whole;
}

const broken = ({ suspect }) => suspect && element("p", { className: "note problem" }, "may be broken");
const chip = (label) => element("span", { className: "chip" }, wrappable(label));
const where = ({ id, distance }) => [
  element("p", { className: "note id", title: id }, id),
  note(`distance ${+distance.toPrecision(2)}`),
];

function comparison(values, neighbours) {
  const cell = (other) =>
    element("td", { className: other?.differs ? "differs" : "" }, other ? value(other.text, SHORT) : note("–"));
  const row = (feature) =>
    element(
      "tr",
      {},
      element("th", { scope: "row", title: feature.name }, element("div", {}, wrappable(feature.name))),
      element("td", { className: feature.suspect ? "own suspect" : "own" }, value(feature.text, SHORT), broken(feature)),
      feature.neighbours.map(cell),
    );
  const heads = [
    element("th", { scope: "col" }, "Feature"),
    element("th", { scope: "col", className: "own" }, "This record"),
    neighbours.map((one) => element("th", { scope: "col" }, chip(one.label), where(one))),
  ];
  const head = element("thead", {}, element("tr", {}, heads));
  const table = element("table", { className: "comparison" }, head, element("tbody", {}, values.map(row)));
  // The record's own column stays in view beside the names, however wide they are.
  new ResizeObserver(() => table.style.setProperty("--names", `${heads[0].offsetWidth - 1}px`)).observe(heads[0]);
  return table;
}

function nearby(texts, neighbours) {
  const words = (at) => (feature) =>
    feature.neighbours[at] && [texts.length > 1 && note(feature.name), value(feature.neighbours[at].text, MEDIUM)];
  const row = (one, at) =>
    element("li", {}, element("div", {}, chip(one.label)), element("div", {}, texts.map(words(at))), element("div", {}, where(one)));
  return [element("h3", {}, "Nearest labeled rows"), element("ol", { className: "nearby" }, neighbours.map(row))];
}

function gallery({ name, own, neighbours: items }, neighbours) {
  const figure = (className, medium, ...caption) => element("figure", { className }, medium, element("figcaption", {}, ...caption));
  const other = (one, at) => figure("", mediaPart(items[at], `${name} of ${one.id}`), chip(one.label), where(one));
  return element(
    "div",
    { className: "gallery" },
    figure("own", mediaPart(own, `${name} of this record`, true), note(name)),
    items.some(Boolean) && element("div", {}, element("h3", {}, "Nearest labeled rows"), element("div", { className: "others" }, neighbours.map(other))),
  );
}

export function recordParts({ id, context, features, neighbours, withheld, ranked, media }) {
  const [values, texts, vectors] = ["value", "text", "vector"].map((kind) => features.filter((one) => one.kind === kind));
  const legend = [
    ranked && "The features that best tell the classes apart come first. ",
    neighbours.length && ["Beside the record are the nearest labeled rows. ", element("mark", {}, "Marked"), " values differ clearly."],
  ];
  return [
    element("h2", {}, id),
    media.map((one) => gallery(one, neighbours)),
    context.length && pairs(context.map(({ name, text }) => [name || "context", value(text, texts.length || values.length ? MEDIUM : LONG)])),
    texts.map((one) => element("div", { className: "passage" }, note(one.name), value(one.text, LONG), broken(one))),
    withheld.length && note(`Withheld in whole or in part, for privacy or size: ${withheld.join(" and ")}.`),
    neighbours.length && (texts.length || !values.length) && nearby(texts, neighbours),
    values.length && [comparison(values, neighbours), note(legend)],
    vectors.map((one) => note(`${one.name}: ${one.text ?? "missing"}${one.suspect ? ", which may be broken" : ""}.`)),
  ]
    .flat()
    .filter(Boolean);
}
