// The package in Node, which reads the modules from their files.

import { readFile } from "node:fs/promises";
import { opener } from "./model.js";

export const open = opener(readFile);
