// On every page: times and days are the browser's own, and the menu of monitors closes like a menu.

export function localise(part) {
  for (const time of part.querySelectorAll("time")) {
    const moment = new Date(time.dateTime);
    const year = moment.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    time.title = time.textContent;
    time.textContent = moment.toLocaleString([], { year, month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
  }
}

localise(document);
for (const field of document.getElementsByName("zone")) field.value = -new Date().getTimezoneOffset();

const menu = document.querySelector(".switch");
addEventListener("click", (event) => menu && !menu.contains(event.target) && (menu.open = false));
addEventListener("keydown", (event) => menu && event.key === "Escape" && (menu.open = false));
