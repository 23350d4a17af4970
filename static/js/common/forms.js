// A form with data-call="METHOD URL" is sent to the API, and the page is then drawn afresh.
import { call } from "./api.js";
import { byId, el, showText } from "./dom.js";

const FLASH = "crossfix.flash";

export function sendForms() {
  document.addEventListener("submit", (event) => {
    const form = event.target;
    const { call: request, confirm: question, done, secret, then } = form.dataset;
    if (!request) return;
    event.preventDefault();
    if (question && !window.confirm(question)) return;
    attempt(form, async () => {
      const body = form.querySelector("[type=file]") ? new FormData(form) : valuesOf(form);
      const reply = await call(...request.split(" "), body);
      const filled = (text) =>
        text?.replace(/{(\w+)}/g, (_, key) => (key === "origin" ? location.origin : reply[key]));
      reloadWith(filled(done), filled(secret), filled(then));
    });
  });
}

/** Run a form's action once at a time, and show its refusal in the form. */
export async function attempt(form, act) {
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  form.querySelector(".problem")?.remove();
  try {
    await act();
  } catch (error) {
    form.append(el("p", { className: "problem", role: "alert" }, error.message));
  }
  form.ariaBusy = null;
}

/** An empty field is null. A field named `a.b` goes inside `a`, unless it is empty. */
export function valuesOf(form) {
  const values = {};
  for (const { name, type, value, checked } of form.elements) {
    const [outer, inner] = name.split(".");
    if (!outer || (type === "radio" && !checked)) continue;
    if (!inner) values[outer] = type === "checkbox" ? checked : value.trim() || null;
    else if (value) values[outer] = { ...values[outer], [inner]: value };
  }
  return values;
}

export function reloadWith(text, secret, address) {
  if (text) sessionStorage.setItem(FLASH, JSON.stringify({ text, secret }));
  if (address) location.assign(address);
  else location.reload();
}

export function showFlash() {
  const { text, secret } = JSON.parse(sessionStorage.getItem(FLASH)) ?? {};
  sessionStorage.removeItem(FLASH);
  showText(byId("flash"), text);
  if (!secret) return;
  const field = el("input", { readOnly: true, value: secret, ariaLabel: "Copy this" });
  byId("flash").append(field);
  field.focus();
  field.select();
}
