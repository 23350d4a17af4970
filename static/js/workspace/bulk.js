// Changes to many photos at once, and exports. Each acts on the list's selection.
import { call, config, withQuery } from "../common/api.js";
import { byId, el, showText } from "../common/dom.js";
import { attempt, valuesOf } from "../common/forms.js";
import { counted } from "../common/words.js";

const NEWS = {
  queued: "queued to be located",
  cancelled: "cancelled",
  deleted: "deleted. An admin can restore them under Data",
  assigned: "assigned",
  accepted: "accepted",
};

export function offerBulkChanges({ selection, drawArea, onDone }) {
  const send = async (path, fields) => {
    const body = { ...selection().filters, ...fields };
    const { notes = [], ...reply } = await call(
      "POST",
      `${config.api}/${path}`,
      body.file ? formOf(body) : body,
    );
    const [[change, count]] = Object.entries(reply);
    showText(
      byId("bulk-news"),
      [`${counted(count, "photo")} ${NEWS[change]}.`, ...notes].join(" "),
    );
    await onDone();
  };
  const questions = {
    locate: (words) => `Locate ${words} again? Decisions stay as they are.`,
    delete: (words) => `Delete ${words}?`,
  };
  byId("bulk").addEventListener("click", ({ target: { dataset } }) => {
    const { bulk, status } = dataset;
    const question = !status && questions[bulk]?.(selection().words);
    if (!bulk || (question && !window.confirm(question))) return;
    attempt(byId("bulk"), () => send(bulk, status && { status }));
  });
  onSubmit("options", (form) => send("options", optionsOf(valuesOf(form))));
  onSubmit("positions", (form) => {
    const { use, tags, clock_offset } = valuesOf(form);
    const [file] = form.elements.file.files;
    return send(use, tags ? { tags } : { file, ...(clock_offset && { clock_offset }) });
  });
  onSubmit("assign", (form) => send("assign", { to: new FormData(form).getAll("to") }));
  onSubmit("export", (form) => download({ ...selection().filters, ...exportOf(valuesOf(form)) }));
  byId("area-draw")?.addEventListener("click", async () => {
    const form = byId("options").querySelector("form");
    byId("options").close();
    const area = await drawArea();
    if (area) [form.elements.area.value, form.elements.area_px.value] = ["set", area.join(", ")];
    byId("options").showModal();
  });
  byId("area-px")?.addEventListener("input", ({ target }) => {
    target.form.elements.area.value = "set";
  });
}

function formOf(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) {
    for (const each of [value].flat()) form.append(name, each);
  }
  return form;
}

function onSubmit(dialogId, act) {
  byId(dialogId)?.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(event.target, async () => {
      await act(event.target);
      byId(dialogId).close();
    });
  });
}

/** A field that is left out stays as it is, and null gives the choice back to the project. */
function optionsOf({ camera, area, area_px }) {
  const chosen = { keep: undefined, none: null };
  return {
    camera: camera.startsWith("=") ? camera.slice(1) : chosen[camera],
    area_px: area === "set" ? (area_px ?? "").split(/[\s,;]+/) : chosen[area],
  };
}

function exportOf({ crs, ...fields }) {
  return crs && !["kml", "photos"].includes(fields.format) ? { ...fields, crs } : fields;
}

async function download(query) {
  await call("GET", withQuery(`${config.api}/export`, { ...query, check: true }));
  el("a", { href: withQuery(`${config.api}/export`, query), download: "" }).click();
}
