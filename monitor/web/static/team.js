// The team page: a lead puts back or dismisses what a reviewer could not tell.

import { reloadSaying, say } from "./dom.js";
import { isNamed, save } from "./requests.js";

for (const button of document.querySelectorAll("[data-action]")) {
  const { action, id, digest, done } = button.dataset;
  button.onclick = () => isNamed() && save(action, { id, digest }).then(() => reloadSaying(done), (error) => say(error.message, true));
}
