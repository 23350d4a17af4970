// The project page: holds what is chosen, and keeps the list, map and panel in step with the server.
import { showActivity } from "./activity.js";
import { call, config } from "./api.js";
import { byId, showText } from "./dom.js";
import { onDropped, onPicked } from "./dropping.js";
import { PhotoFeed } from "./feed.js";
import { Grid } from "./grid.js";
import { MapUpload } from "./map_upload.js";
import { PhotoList } from "./photo_list.js";
import { showPanel } from "./photo_panel.js";
import { PhotoUpload } from "./photo_upload.js";
import { SiteMap } from "./site_map.js";

const POLL_MS = 1000;

const feed = new PhotoFeed();
const list = new PhotoList({ onSelect: select, onFilter: setFilter });
const photoUpload = new PhotoUpload();
const mapUpload = new MapUpload(refresh);
let selectedId = idInAddress();
let filter = null;
let inPanel;
let grid = null;
let siteMap = null;
let lastRefresh = Promise.resolve();
let drawn = false;

function idInAddress() {
  return Number(new URLSearchParams(window.location.hash.slice(1)).get("photo")) || null;
}

function select(id) {
  selectedId = id;
  window.history.replaceState(null, "", id ? `#photo=${id}` : window.location.pathname);
  draw();
  list.reveal();
}

function setFilter(status) {
  filter = status;
  draw();
}

function draw() {
  const all = [...feed.photos.values()];
  const shown = all.filter((photo) => !filter || photo.status === filter);
  const selected = feed.photos.get(selectedId);
  list.showFilters(all, filter);
  list.show(shown, selectedId);
  siteMap?.show(shown, selected);
  if (selected !== inPanel) {
    showPanel(selected, grid, panelActions(selected));
    // A result that the user is already looking at must not move the map again.
    if (selected?.id !== inPanel?.id || !inPanel.result) siteMap?.focus();
    inPanel = selected;
  }
}

function panelActions(photo) {
  return {
    close: () => select(null),
    showCandidate: (index) => siteMap.focus(index),
    locate: () => change("POST", `${photo.url}/locate`),
    remove: () => window.confirm(`Remove ${photo.name}?`) && change("DELETE", photo.url),
  };
}

async function change(...request) {
  try {
    await call(...request);
  } catch (error) {
    window.alert(error.message);
  }
  await refresh();
}

/** Returns whether the map is another one. */
function setMap(map) {
  byId("map-upload").hidden = Boolean(map);
  byId("map-view").hidden = !map;
  if (map?.id === grid?.map.id) return false;
  siteMap?.dispose();
  grid = map && new Grid(map);
  siteMap = grid && new SiteMap(grid, select);
  inPanel = undefined;
  return true;
}

/** One at a time, so that an old reply never overwrites a newer one. */
function refresh() {
  lastRefresh = lastRefresh.then(async () => {
    try {
      if (await feed.update()) drawn = false;
      const project = await call("GET", config.api);
      if (setMap(project.map) || !drawn) draw();
      drawn = true;
      showActivity(project);
      showText(byId("alert"), "");
    } catch (error) {
      showText(byId("alert"), error.message);
    }
  });
  return lastRefresh;
}

async function poll() {
  if (!document.hidden) await refresh();
  setTimeout(poll, POLL_MS);
}

onPicked(byId("photo-files"), (files) => photoUpload.add(files));
onPicked(byId("photo-folder"), (files) => photoUpload.add(files));
onDropped(document.body, (files) => photoUpload.add(files));
onPicked(byId("map-files"), (files) => mapUpload.add(files));
onDropped(byId("map-upload"), (files) => mapUpload.add(files));
byId("retry-failed").addEventListener("click", () => {
  change("POST", `${config.api}/locate`, { status: "failed" });
});
window.addEventListener("hashchange", () => select(idInAddress()));
window.addEventListener("keydown", (event) => event.key === "Escape" && select(null));
window.addEventListener("beforeunload", (event) => {
  if (photoUpload.busy || mapUpload.busy) event.preventDefault();
});
poll();
