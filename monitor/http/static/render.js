// Replies become elements here. Strings are only ever appended as text nodes, so a record cannot bring markup.

const REASONS = {
  low_confidence: "The prediction is doubtful.",
  out_of_distribution: "The record is unlike any labeled row.",
  disagreement: "The monitor’s own classifier chose another class.",
  high_stakes: "A mistake here would be costly, or its amount is not known.",
};
const SIGNALS = {
  model_confidence: "the model’s low confidence",
  model_runner_up: "a close second class",
  kdn: "neighbours of other classes",
  n2: "a close row of another class",
  cld: "values that suit another class",
  dcp: "a mixed decision-tree leaf",
  svm_margin: "a place near the class border",
  rmd: "its distance from the predicted class",
  boosted_trees: "doubt from boosted trees",
  random_trees: "doubt from random trees",
  errors_nearby: "the model’s errors on similar rows",
  distance_gap: "a much closer row of another class",
  neural_network: "doubt from a neural network",
  words: "words that suit another class",
};

function inWords(signal) {
  const name = signal.replace(/^training_/, "");
  return (SIGNALS[name] ?? name) + (name === signal ? "" : ", by the training rows");
}

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.flat().filter((child) => child || child === 0));
  return made;
}

const note = (...text) => element("p", { className: "note" }, ...text);
const percent = (share) => `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%`;
const pairs = (rows) =>
  element("dl", {}, rows.flatMap(([name, ...parts]) => [element("dt", {}, name), element("dd", {}, ...parts)]));

function value(text) {
  return element("div", { className: text ? "value" : "value absent" }, text || (text === null ? "missing" : "empty"));
}

function comparison({ features, neighbours }) {
  const heads = neighbours.map(({ id, label, distance }) =>
    element("th", { scope: "col", title: id }, value(label), note(id), note(`distance ${+distance.toPrecision(2)}`)),
  );
  const cell = (other) =>
    element("td", { className: other?.differs ? "differs" : "" }, other ? value(other.text) : note("–"));
  const rows = features.map(({ name, text, suspect, neighbours }) =>
    element(
      "tr",
      {},
      element("th", { scope: "row" }, value(name)),
      element("td", { className: suspect ? "own suspect" : "own" }, value(text), suspect ? note("may be broken") : null),
      neighbours.map(cell),
    ),
  );
  const own = element("th", { scope: "col", className: "own" }, value("This record"));
  const corner = element("th", { scope: "col" }, features.length ? "Feature" : "Nearest");
  const head = element("thead", {}, element("tr", {}, corner, features.length ? own : null, heads));
  return element("div", { className: "scroller" }, element("table", {}, head, element("tbody", {}, rows)));
}

export function recordParts(record) {
  const { id, context, features, neighbours, withheld } = record;
  const legend = ["Beside it are the nearest labeled rows. ", element("mark", {}, "Marked"), " values differ clearly."];
  return [
    element("h2", {}, id),
    context.length && pairs(context.map(({ name, text }) => [name || "context", value(text)])),
    withheld.length && note(`Withheld in whole or in part, for privacy or size: ${withheld.join(" and ")}.`),
    (features.length || neighbours.length) && comparison(record),
    features.length && neighbours.length && note(legend),
  ].filter(Boolean);
}

export function modelParts({ prediction, probabilities, risk, reasons, signals }) {
  const bars = probabilities.map(([name, share]) => [name, element("progress", { value: share }), percent(share)]);
  const raisedBy = signals.map(inWords).join("; ");
  return [
    element("h2", {}, `Predicted: ${prediction ?? "nothing"}`),
    bars.length && pairs(bars),
    element("p", {}, [`Risk of error: ${percent(risk)}.`, ...reasons.map((name) => REASONS[name] ?? name)].join(" ")),
    raisedBy && note(`What raised it most: ${raisedBy}.`),
  ].filter(Boolean);
}

export function queueParts({ waiting, oldest_seconds: seconds }) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  const age = waiting ? [" · oldest ", element("b", {}, `${Math.floor(seconds / size)} ${unit}`)] : [];
  return [element("b", {}, waiting.toLocaleString("en")), " waiting", ...age];
}
