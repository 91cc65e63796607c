// Pictures, sound and PDFs. The server has said where each may come from, and the page's policy allows no other place.

import { element, link, note } from "./dom.js";

const KEPT = 80;
const fetched = new Map(); // by source: what is on its way, or has come

const once = (made, event, source) =>
  new Promise((done, fail) => {
    made.addEventListener(event, () => done(made));
    Object.assign(made, { onerror: fail, src: source });
  });

const LOADERS = {
  picture: (source) => once(new Image(), "load", source),
  sound: (source) => once(element("audio", { controls: true, preload: "auto" }), "loadedmetadata", source),
  // Framed by its address, a "PDF" could be a page with scripts. These bytes can only be shown as a PDF.
  async pdf(source) {
    const bytes = await (await fetch(source, { priority: "low" })).blob();
    if (!(await bytes.slice(0, 1024).text()).includes("%PDF-")) throw new Error("It is no PDF.");
    return new Blob([bytes], { type: "application/pdf" });
  },
};

const load = ({ source, kind }) =>
  (kind ? [kind] : Object.keys(LOADERS)).reduce((tried, next) => tried.catch(() => LOADERS[next](source)), Promise.reject()).catch(() => null);

export function fetchAhead(items) {
  for (const item of items) if (!fetched.has(item.source)) fetched.set(item.source, load(item));
  for (const source of [...fetched.keys()].slice(0, -KEPT)) fetched.delete(source);
}

function framed(blob, title) {
  const address = URL.createObjectURL(blob);
  return element("iframe", { title, src: address, onload: () => setTimeout(() => URL.revokeObjectURL(address), 60_000) });
}

function zoom(title, shown) {
  const close = element("button", { autofocus: true, onclick: () => dialog.close() }, "Close");
  const view = element("div", { className: "view", tabIndex: 0, onclick: () => view.classList.toggle("large") }, shown);
  const dialog = element("dialog", { className: "panel zoom", ariaLabel: title, onclose: () => dialog.remove() }, element("div", { className: "heading" }, element("h2", {}, title), close), view);
  document.body.append(dialog);
  dialog.showModal();
}

function shownAs(loaded, title, isOwn) {
  const button = (onclick, ...parts) => element("button", { className: "plain", title: "Zoom", onclick }, ...parts);
  if (loaded instanceof Blob) return [isOwn && framed(loaded, title), button(() => zoom(title, framed(loaded, title)), "Open the PDF")];
  if (loaded instanceof Audio) return [Object.assign(loaded, { ariaLabel: title })];
  return [button(() => zoom(title, loaded.cloneNode()), Object.assign(loaded, { alt: title }))];
}

export function mediaPart(item, title, isOwn = false) {
  const place = element("div", { className: "medium" }, note(item ? "Loading…" : "Not at hand."));
  const broken = (problem) => place.replaceChildren(element("p", { className: "note problem" }, problem), link(item.address ?? ""));
  if (item?.problem) broken(item.problem);
  else if (item) {
    const early = fetched.get(item.source) ?? Promise.resolve(null);
    fetched.delete(item.source);
    early
      .then((loaded) => loaded ?? load(item))
      .then((loaded) => (loaded ? place.replaceChildren(...shownAs(loaded, title, isOwn).filter(Boolean)) : broken("The link is broken: this could not be loaded.")));
  }
  return place;
}
