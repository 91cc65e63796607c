// Tells a press that is meant from the second half of a double one, which would answer a record that nobody has seen.

const DOUBLE_POINTER = 500; // milliseconds, as most systems have it
const DOUBLE_KEY = 300;
const TO_SEE = 150;
let last = { what: null, at: -Infinity };
let changedAt = -Infinity;

export function noteChange() {
  changedAt = performance.now();
}

export function isMeant(event) {
  const what = event.key ?? (event.detail ? "pointer" : "a button's key");
  const [double, toSee] = what === "pointer" ? [DOUBLE_POINTER * Math.min(event.detail, 2), TO_SEE] : [DOUBLE_KEY, 0];
  if ((what === last.what && event.timeStamp - last.at < double) || event.timeStamp - changedAt < toSee) return false;
  last = { what, at: event.timeStamp };
  return true;
}
