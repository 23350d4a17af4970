// Every photo of one spot on the map, the newest first, with the spot ringed in each.
import { call, config, withQuery } from "../common/api.js";
import { el } from "../common/dom.js";
import { when } from "../common/words.js";
import { fillPanel } from "./photo_panel.js";

export async function showSpot(spot, grid, { close, select }) {
  const list = el("ol", { className: "spot" });
  const none = el("p", { className: "empty", hidden: true }, "No located photo shows this spot.");
  const more = el("button", { hidden: true }, "Show older photos");
  more.onclick = async () => {
    more.hidden = true;
    const query = { ...spot, offset: list.children.length };
    const page = await call("GET", withQuery(`${config.api}/spot`, query));
    list.append(...page.photos.map((photo) => row(photo, select)));
    none.hidden = list.children.length > 0;
    more.hidden = !page.more;
  };
  const place = el("p", { className: "help" }, grid.describePlace(spot.x, spot.y));
  fillPanel(
    "Photos of this spot",
    close,
    el("div", { className: "body" }, place, list, none, more),
  );
  await more.onclick();
}

function row({ id, name, taken_at, preview_url, uv: [u, v] }, select) {
  const ring = el("span", { className: "ring" });
  Object.assign(ring.style, { left: `${100 * u}%`, top: `${100 * v}%` });
  const picture = el("img", { loading: "lazy", src: preview_url, alt: "" });
  return el(
    "li",
    {},
    el(
      "button",
      { onclick: () => select(id) },
      el("span", { className: "frame" }, picture, ring),
      el("strong", {}, when(taken_at)),
      el("span", { className: "name" }, name),
    ),
  );
}
