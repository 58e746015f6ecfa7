// The package in a browser or a worker, which fetches the modules from beside this file.

import { opener } from "./model.js";

export const open = opener(async (url) => {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`cannot fetch ${response.url}: status ${response.status}`);
  return response.arrayBuffer();
});
