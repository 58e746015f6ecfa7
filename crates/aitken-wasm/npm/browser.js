// The package in a browser or a worker, which fetches the module from beside this file.

import { opener } from "./model.js";

export const open = opener(async () => {
  const response = await fetch(new URL("./aitken.wasm", import.meta.url));
  if (!response.ok) throw new Error(`cannot fetch ${response.url}: status ${response.status}`);
  return response.arrayBuffer();
});
