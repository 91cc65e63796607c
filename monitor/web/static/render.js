// The model's view, and the state of the queue.

import { element, grouped, note, pairs } from "./dom.js";

const REASONS = {
  low_confidence: "The prediction is doubtful.",
  out_of_distribution: "The record is unlike any labeled row.",
  disagreement: "The monitor’s own classifier chose another class.",
  high_stakes: "A mistake here would be costly, or its amount is not known.",
};
const RESTS_ON = {
  another_version: "That figure was measured on another version of the model.",
  training_rows: "That figure rests on the training rows, and no label has checked it yet.",
  model_confidence: "That figure is the model’s own doubt, and no label has checked it yet.",
  nothing: "That figure rests on nothing yet.",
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
  recent_labels: "the latest labels",
};

function inWords(signal) {
  if (signal.startsWith("own:")) return `your signal ${signal.slice(4)}`;
  const name = signal.replace(/^training_/, "");
  return (SIGNALS[name] ?? name) + (name === signal ? "" : ", by the training rows");
}

const percent = (share) => `${(100 * share).toFixed(share < 0.1 || share > 0.99 ? 1 : 0)}%`;

export function modelParts({ prediction, probabilities, risk, reasons, signals, error, rests_on: restsOn }) {
  const bar = ([name, share]) => [name, element("progress", { value: share, ariaHidden: true }), percent(share)];
  const raisedBy = signals.map(inWords).join("; ");
  const why = [error ? `It cannot be scored: ${error}.` : `Risk of error: ${percent(risk)}.`, RESTS_ON[restsOn], ...reasons.map((name) => REASONS[name] ?? name)];
  const title = element("h2", {}, `Predicted: ${prediction ?? "nothing"}`);
  const words = element("div", {}, title, element("p", {}, why.filter(Boolean).join(" ")), raisedBy && note(`What raised it most: ${raisedBy}.`));
  return probabilities.length ? [words, pairs(probabilities.map(bar))] : [words];
}

export function queueParts({ waiting, oldest_seconds: seconds, capacity, left_today: left }) {
  const [size, unit] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([size]) => seconds >= 2 * size) ?? [1, "s"];
  const bold = (text) => element("b", {}, text);
  const age = element("span", { className: "minor" }, " · oldest ", bold(`${Math.floor(seconds / size)} ${unit}`));
  const today = element("span", {}, " · ", bold(grouped(left ?? 0)), " left today");
  return [bold(grouped(waiting)), " waiting", waiting && age, capacity && today].filter(Boolean);
}
