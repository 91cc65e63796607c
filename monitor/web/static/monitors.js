// The list of monitors: each is asked how many records wait.

import { queueParts } from "./render.js";

for (const cell of document.querySelectorAll("[data-queue]")) {
  fetch(cell.dataset.queue)
    .then(async (reply) => (reply.status === 404 ? ["No review page here"] : queueParts(await reply.json())))
    .catch(() => ["Not known"])
    .then((parts) => cell.replaceChildren(...parts));
}
