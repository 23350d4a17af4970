// What every page does: send forms to the API, and open file pickers and dialogs.
import { byId } from "./common/dom.js";
import { sendForms, showFlash } from "./common/forms.js";

sendForms();
showFlash();

document.addEventListener("click", ({ target }) => {
  const opened = byId(target.closest("[data-opens]")?.dataset.opens);
  if (opened?.showModal) opened.showModal();
  else opened?.click();
  target.closest("[data-closes]")?.closest("dialog").close();
});

// A part with data-refresh="SECONDS" keeps itself up to date, unless somebody is using it.
for (const part of document.querySelectorAll("[data-refresh]")) {
  setInterval(async () => {
    if (document.hidden || part.contains(document.activeElement)) return;
    const reply = await fetch(location.href).catch(() => null);
    const html = reply?.ok ? await reply.text() : "";
    const fresh = new DOMParser().parseFromString(html, "text/html").getElementById(part.id);
    part.classList.toggle("stale", !fresh);
    if (fresh) part.replaceChildren(...fresh.childNodes);
  }, 1000 * part.dataset.refresh);
}
