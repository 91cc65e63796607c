// The status page keeps itself current, and says so when it cannot.

import { byId } from "./dom.js";
import { localise } from "./site.js";

const EVERY = 10_000; // milliseconds
let shownAt = new Date();

function renew() {
  const request = Object.assign(new XMLHttpRequest(), { responseType: "document", timeout: EVERY });
  request.onloadend = () => {
    const [shown, next] = [document.querySelector("main"), request.status === 200 && request.response?.querySelector("main")];
    if (request.status === 401) return location.reload(); // which asks to sign in again
    byId("stale").hidden = Boolean(next);
    byId("stale").textContent = `The monitor does not answer. These figures are from ${shownAt.toLocaleTimeString()}.`;
    if (!next || shown.querySelector("input:focus, :focus-visible")) return;
    shown.replaceWith(next);
    localise(next);
    shownAt = new Date();
  };
  request.open("GET", location.href);
  request.setRequestHeader("accept", "application/json"); // so that a proxy answers 401, and does not redirect
  request.send();
}

setInterval(renew, EVERY);
