// The requests under review/, and the reviewer's name, which goes with each.

import { byId, reloadSaying, say } from "./dom.js";

const TIMEOUT = 15_000; // milliseconds
const [RETRY, SLOW] = [1000, 250];
const [field, naming, who] = ["reviewer", "naming", "who"].map(byId);

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

// A reload takes the seat over. It is stored only in between, so that a copy of the tab gets a seat of its own.
const seatName = `seat ${location.pathname}`;
const seat = sessionStorage.getItem(seatName) ?? newKey();
addEventListener("pageshow", () => sessionStorage.removeItem(seatName));
addEventListener("pagehide", () => sessionStorage.setItem(seatName, seat));

// The name is asked for in a dialog, so that no key is ever taken for a part of it, or a part of it for a key.
let reviewer = field.value || localStorage.getItem("reviewer") || "";
const showName = () => (who.textContent = reviewer || "Your name");
who.onclick = () => {
  field.value = reviewer;
  naming.showModal();
};
naming.addEventListener("submit", () => {
  localStorage.setItem("reviewer", (reviewer = field.value.trim()));
  showName();
});
naming.addEventListener("close", () => who.blur());
showName();

export function isNamed() {
  if (!reviewer) who.onclick();
  return Boolean(reviewer);
}

// An error without a status, or with one of a gateway, leaves it open whether the request arrived.
export async function request(path, order) {
  const body = JSON.stringify({ seat, reviewer, ...order });
  const post = order && { method: "POST", body, keepalive: true };
  const headers = { "content-type": "application/json", accept: "application/json" };
  let reply, content;
  try {
    reply = await fetch(`review/${path}`, { ...post, headers, signal: AbortSignal.timeout(TIMEOUT) });
    content = await reply.json().catch((error) => (reply.ok ? Promise.reject(error) : {}));
  } catch {
    throw Object.assign(new Error("The monitor does not answer."), { isOpen: true });
  }
  if (reply.ok) return content;
  if (reply.status === 401) {
    const unsaved = order?.key ? `Your answer${order.label ? ` “${order.label}”` : ""} was not saved. Give it again.` : "";
    reloadSaying(`Your sign-in had lapsed. ${unsaved}`, true); // which asks to sign in again
    return new Promise(() => {});
  }
  const { status } = reply;
  const message = typeof content.detail === "string" ? content.detail : `The monitor answered ${status}.`;
  throw Object.assign(new Error(message), { status, isOpen: status >= 502 && status <= 504 });
}

// Asks until the outcome is known. The order's key makes the monitor count it once.
export async function save(path, order) {
  const timer = setTimeout(() => say("Saving…"), SLOW);
  try {
    for (;;) {
      try {
        return await request(path, order);
      } catch (error) {
        if (!error.isOpen) throw error;
        clearTimeout(timer);
        say(`Saving… ${error.message} Trying again.`, true);
        await new Promise((resume) => setTimeout(resume, RETRY));
      }
    }
  } finally {
    clearTimeout(timer);
  }
}

export const UNSENT = "Kafka does not answer, so it is kept and sent later.";
