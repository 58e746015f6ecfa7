// The form for a model's records.

import { element } from "./element.js";

const PLACEHOLDERS = { number: "a number", "number and category": "a number", time: "2024-01-31" };

function field(name, ...controls) {
  return element("label", {}, element("span", {}, name), ...controls);
}

/** A field for each column. A cell is read as it would be in a CSV file, and may be empty. */
function tableForm(columns) {
  const inputs = columns.map(({ role }) =>
    role === "text"
      ? element("textarea", { rows: 3, dir: "auto" })
      : element("input", { placeholder: PLACEHOLDERS[role] ?? "", dir: "auto" }),
  );
  const fields = columns.map(({ name, categories }, at) => {
    const options = categories.map((value) => element("option", { value }));
    inputs[at].setAttribute("list", `categories-${at}`);
    inputs[at].placeholder ||= categories.slice(0, 3).join(", ");
    return field(name, inputs[at], element("datalist", { id: `categories-${at}` }, ...options));
  });
  const cells = () => columns.map(({ name }, at) => [name, inputs[at].value || null]);
  return { fields, read: () => JSON.stringify(Object.fromEntries(cells())) };
}

function boxForm(name, toRecord) {
  const box = element("textarea", { rows: 8, dir: "auto", spellcheck: false });
  const read = () => (box.value.trim() ? toRecord(box.value) : undefined);
  return { fields: [field(name, box)], read };
}

/** The fields, and a function that reads their record as JSON, or nothing if there is none yet. */
export function formFor({ reads, columns, width, record }) {
  if (reads === "columns") return tableForm(columns);
  if (reads === "text" || width === 1) return boxForm("Text", (text) => JSON.stringify({ text }));
  return boxForm(`JSON: ${record}`, (json) => json);
}
