// The list of monitors: each is asked how many records wait.

import { queueParts } from "./render.js";

for (const cell of document.querySelectorAll("[data-queue]")) {
  fetch(cell.dataset.queue)
    .then(async (reply) => (reply.ok ? queueParts(await reply.json()) : Promise.reject()))
    .catch(() => ["Not known"])
    .then((parts) => cell.replaceChildren(...parts));
}
