// The chosen photo, with its result.
import { byId, el } from "./dom.js";
import { badge } from "./statuses.js";

const EXPLANATIONS = {
  located: "The first candidate is the camera's pose.",
  uncertain: "No candidate is sure. Compare each with the photo before you use one.",
  running: "The worker is on it.",
  queued: "It is waiting for the worker.",
  waiting: "It will be located once the project has a map.",
};

/** `actions` has close, showCandidate(index), locate and remove. */
export function showPanel(photo, grid, actions) {
  const panel = byId("panel");
  panel.hidden = !photo;
  if (!photo) return;
  const { result } = photo;
  const pending = !result && photo.status !== "waiting";
  const candidates = grid ? (result?.candidates ?? []) : [];
  panel.replaceChildren(
    el(
      "header",
      {},
      el("h2", {}, photo.name),
      el("button", { className: "close", ariaLabel: "Close", onclick: actions.close }, "×"),
    ),
    el(
      "a",
      { className: "picture", href: photo.preview_url, target: "_blank", title: "Open larger" },
      el("img", { src: photo.preview_url, alt: "The photo" }),
    ),
    el(
      "div",
      { className: "body" },
      el("p", { className: `verdict ${photo.status}` }, badge(photo.status), explain(photo)),
      el(
        "ol",
        { className: `candidates ${photo.status}` },
        candidates.map((candidate, index) => candidateRow(photo, candidate, index, grid, actions)),
      ),
      (result?.notes ?? []).map((note) => el("p", { className: "help" }, note)),
      el("p", { className: "help" }, describe(photo)),
      el(
        "div",
        { className: "actions" },
        el("button", { disabled: pending || !grid, onclick: actions.locate }, "Locate again"),
        el("a", { className: "button", href: photo.original_url }, "Download"),
        el("button", { className: "danger", onclick: actions.remove }, "Remove"),
      ),
    ),
  );
}

function explain({ status, result }) {
  const error = result?.error;
  return error ? `${error.message} ${error.hint}` : EXPLANATIONS[status];
}

function describe({ width, height, result }) {
  const camera = result?.camera && `camera: ${result.camera}`;
  const model = result?.model && `model: ${result.model}`;
  return [`${width} × ${height} px`, camera, model].filter(Boolean).join(" · ");
}

function candidateRow(photo, candidate, index, grid, actions) {
  const { x, y, theta } = candidate.pose_3dof;
  const bearing = grid.bearingDeg(x, y, theta);
  const facts = [
    bearing === null
      ? `Facing ${degrees((theta * 180) / Math.PI)} from the map's top`
      : `Facing ${degrees(bearing)} from true north`,
    Number.isFinite(candidate.height_m) && `${Number(candidate.height_m.toPrecision(3))} m up`,
    candidate.ellipse && `within ${Math.ceil(2 * candidate.ellipse.major_m)} m`,
  ];
  const confidence =
    `Confidence: place ${percent(candidate.confidence_retrieval)}, ` +
    `pose ${percent(candidate.confidence_pose)}`;
  const rank = String(index + 1);
  const show = () => actions.showCandidate(index);
  return el(
    "li",
    {},
    el("button", { className: "rank", ariaLabel: `Show candidate ${rank}`, onclick: show }, rank),
    el(
      "div",
      {},
      el("strong", {}, confidence),
      el("span", { className: "place" }, grid.describePlace(x, y)),
      el("span", {}, facts.filter(Boolean).join(" · ")),
      evidenceOf(photo, candidate, rank),
    ),
  );
}

/** The view expected from the candidate. The server renders it only once it is opened. */
function evidenceOf(photo, { evidence, pose_3dof: { x, y } }, rank) {
  if (!evidence) return null;
  const scores = Object.entries(evidence).map(([name, value]) => `${name} ${value}`);
  // The place in the query keeps a browser from showing an earlier result's view.
  const src = `${photo.url}/expected/${rank}?at=${x},${y}`;
  return el(
    "details",
    {},
    el("summary", {}, "Expected view"),
    el("img", { loading: "lazy", src, alt: `The map as seen from candidate ${rank}` }),
    el("span", {}, scores.join(" · ")),
  );
}

// Rounded down, so that nothing short of certainty reads as 100%.
const percent = (share) => `${Math.floor(share * 100 + 1e-9)}%`;
const degrees = (angle) => `${((Math.round(angle * 10) % 3600) / 10).toFixed(1)}°`;
