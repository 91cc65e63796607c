// On every page: times and days are the browser's own, and the menu of monitors closes like a menu.

const thisYear = new Date().getFullYear();
for (const time of document.querySelectorAll("time")) {
  const moment = new Date(time.dateTime);
  const year = moment.getFullYear() === thisYear ? undefined : "numeric";
  time.title = time.textContent;
  time.textContent = moment.toLocaleString([], { year, month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });
}
for (const field of document.getElementsByName("zone")) field.value = -new Date().getTimezoneOffset();

const menu = document.querySelector(".switch");
addEventListener("click", (event) => menu && !menu.contains(event.target) && (menu.open = false));
addEventListener("keydown", (event) => menu && event.key === "Escape" && (menu.open = false));
