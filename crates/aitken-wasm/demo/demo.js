// Opens the model that is dropped or chosen, and answers the form whenever it changes.

import { open } from "./aitken/browser.js";
import { showAnswer } from "./answer.js";
import { element } from "./element.js";
import { formFor } from "./form.js";

const byId = (id) => document.getElementById(id);
const main = document.querySelector("main");

/** The last file that was given. An earlier one that opens later is ignored. */
let latest;

function summary({ kind, labels }) {
  if (labels.length === 0) return "A linear regressor";
  const name = { crf: "A CRF", linear: "A linear classifier", cnn: "A net" }[kind];
  return `${name} with ${labels.length} ${labels.length === 1 ? "label" : "labels"}`;
}

function answer(model, record) {
  if (record === undefined) return [element("p", { className: "hint" }, "Type to see the answer.")];
  try {
    const line = model.predictJson(record, { probabilities: true });
    const json = element("details", {}, element("summary", {}, "JSON"), element("pre", {}, line));
    return [...showAnswer(JSON.parse(line)), json];
  } catch (error) {
    return [element("p", { className: "error" }, error.message)];
  }
}

async function load(file) {
  if (!file) return;
  latest = file;
  const model = await open(file).catch((error) => error);
  if (file !== latest) return;
  const hasFailed = model instanceof Error;
  main.hidden = hasFailed;
  byId("error").hidden = !hasFailed;
  byId("error").textContent = hasFailed ? model.message : "";
  byId("name").textContent = file.name;
  const what = hasFailed ? "It cannot be opened" : summary(model.description);
  byId("summary").textContent = `${what}. Drop or choose another at any time.`;
  if (hasFailed) return;
  const { fields, read } = formFor(model.description);
  const form = byId("record");
  form.replaceChildren(...fields);
  form.oninput = () => byId("answer").replaceChildren(...answer(model, read()));
  form.oninput();
  form.elements[0]?.focus();
}

byId("record").addEventListener("submit", (event) => event.preventDefault());
byId("file").addEventListener("change", ({ target }) => {
  load(target.files[0]);
  // The same file may be chosen again after more training.
  target.value = "";
});
addEventListener("dragover", (event) => {
  if (!event.dataTransfer.types.includes("Files")) return;
  event.preventDefault();
  byId("drop").classList.add("over");
});
addEventListener("dragleave", () => byId("drop").classList.remove("over"));
addEventListener("drop", (event) => {
  byId("drop").classList.remove("over");
  if (event.dataTransfer.files.length === 0) return;
  event.preventDefault();
  load(event.dataTransfer.files[0]);
});
