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
