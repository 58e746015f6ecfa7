// The package in Node, which reads the module from its file.

import { readFile } from "node:fs/promises";
import { opener } from "./model.js";

export const open = opener(() => readFile(new URL("aitken.wasm", import.meta.url)));
