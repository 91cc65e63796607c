// The requests under review/, and the reviewer's name, which goes with each.

import { byId, say } from "./dom.js";

const TIMEOUT = 15_000; // milliseconds
const [RETRY, SLOW] = [1000, 250];
const reviewer = byId("reviewer");

export const newKey = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

// A reload takes the seat over. It is stored only in between, so that a copy of the tab gets a seat of its own.
const seatName = `seat ${location.pathname}`;
const seat = sessionStorage.getItem(seatName) ?? newKey();
addEventListener("pageshow", () => sessionStorage.removeItem(seatName));
addEventListener("pagehide", () => sessionStorage.setItem(seatName, seat));

reviewer.value ||= localStorage.getItem("reviewer") ?? "";
reviewer.addEventListener("input", () => localStorage.setItem("reviewer", reviewer.value));
reviewer.addEventListener("keydown", (event) => event.key === "Enter" && isNamed() && (reviewer.blur(), say("")));

// The classes and the buttons leave the focus where it is, and the next key must not go into the name.
addEventListener("click", (event) => event.target !== reviewer && reviewer.blur(), { capture: true });

export function isNamed() {
  if (reviewer.value.trim()) return true;
  say("Type your name. It is sent with each answer.");
  reviewer.focus();
  return false;
}

// An error without a status, or with one of a gateway, leaves it open whether the request arrived.
export async function request(path, order) {
  const body = JSON.stringify({ seat, reviewer: reviewer.value, ...order });
  const post = order && { method: "POST", headers: { "content-type": "application/json" }, body, keepalive: true };
  let reply, content;
  try {
    reply = await fetch(`review/${path}`, { ...post, signal: AbortSignal.timeout(TIMEOUT) });
    content = await reply.json().catch((error) => (reply.ok ? Promise.reject(error) : {}));
  } catch {
    throw Object.assign(new Error("The monitor does not answer."), { isOpen: true });
  }
  if (reply.ok) return content;
  if (reply.status === 401) location.reload(); // which asks to sign in again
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
