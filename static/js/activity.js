import { byId } from "./dom.js";

/** Say what the worker is doing. */
export function showActivity({ activity, counts }) {
  const line = byId("activity");
  line.classList.toggle("offline", !activity.workers_online);
  line.textContent = describe(activity) + (counts.queued ? ` · ${counts.queued} queued` : "");
}

function describe({ workers_online, running: [job], busy_elsewhere }) {
  if (!workers_online) return "No worker is online. Photos wait until one is.";
  if (!job) return busy_elsewhere ? "Worker busy with another project" : "Worker ready";
  const attempt = job.attempt > 1 ? ` (attempt ${job.attempt})` : "";
  if (!job.progress) return `Locating ${job.photo}${attempt}`;
  const { label, done, total } = job.progress;
  return `${label}${total ? ` ${Math.floor((100 * done) / total)}%` : ""}${attempt}`;
}
