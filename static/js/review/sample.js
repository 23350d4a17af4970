// What a checked sample allows: accepting the rest of its photos, and undoing that.
import { call, config } from "../common/api.js";
import { byId, el } from "../common/dom.js";
import { attempt } from "../common/forms.js";
import { counted, number } from "../common/words.js";

export async function showSample(id, verb) {
  const url = `${config.api}/samples/${id}`;
  const sample = await (verb ? call("POST", `${url}/${verb}`) : call("GET", url));
  const [text, label, next] = offer(sample);
  const onclick = () => attempt(byId("sample"), () => showSample(id, next));
  const button = label ? [el("button", { className: "primary", onclick }, label)] : [];
  byId("done-text").hidden = true;
  byId("sample").replaceChildren(el("p", { role: "status" }, text), ...button);
}

function offer({ drawn, checked, wrong, accepted, rerun, waiting: rest }) {
  if (accepted) return [`${counted(accepted, "more photo")} accepted.`, "Undo that", "undo"];
  if (wrong) {
    return [`${wrong} of the ${checked} checked had a wrong pose. Review the rest one by one.`];
  }
  if (rerun) return ["Part of the sample was located again since the draw. Draw another."];
  if (checked < drawn.length) return [`${checked} of the sample's ${drawn.length} are checked.`];
  if (!rest) return ["All were right. No other photo of this draw is still as it was."];
  const bound = Math.ceil(100 * (1 - 0.05 ** (1 / drawn.length)));
  return [
    `All ${checked} in the sample were right. Under ${bound}% of the rest are then wrong, ` +
      "with 95% confidence.",
    `Accept the other ${number(rest)}`,
    "accept",
  ];
}
