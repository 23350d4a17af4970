// The map of where failures cluster.
import { call, config, withQuery } from "./common/api.js";
import { byId, showText } from "./common/dom.js";
import { Points } from "./map/points.js";
import { SiteMap } from "./map/site_map.js";

const showError = (error) => showText(byId("alert"), error.message);

function draw({ map }) {
  byId("map-view").hidden = !map;
  if (!map) return;
  const siteMap = new SiteMap(map);
  const points = new Points(siteMap, () => ({ failures: true }), showError);
  siteMap.ol.on("click", ({ pixel }) => {
    const target = siteMap.pick(pixel, "target");
    if (!target) return;
    const query = target.photo ? { photo: target.photo } : { within: points.open(target) };
    if (query.photo || query.within) location.assign(withQuery(config.pages, query));
  });
}

call("GET", config.api).then(draw, showError);
