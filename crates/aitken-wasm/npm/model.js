// A model, in an instance of the WebAssembly module that is its alone. `index.d.ts` documents it.

import { Instance } from "./instance.js";

const encoder = new TextEncoder();
const decoder = new TextDecoder("utf-8", { ignoreBOM: true });

// In the order of `Form` in the library's `model/kernels/host.rs`.
const NORMAL_FORMS = ["NFC", "NFD", "NFKC", "NFKD"];

/** Makes the package's `open` from a function that gets the bytes at a URL. */
export function opener(read) {
  // Bundlers look for `new URL` with a literal name.
  const predictor = compiledOnce(() => read(new URL("./aitken.wasm", import.meta.url)));
  const regex = compiledOnce(() => read(new URL("./regex.wasm", import.meta.url)));
  return async (file) => {
    const bytes = await asBytes(file);
    let matcher, result;
    const keep = (own) => (result = own).length;
    const host = {
      normalize(form, address, length) {
        const text = decoder.decode(instance.view(address, length));
        return keep(encoder.encode(text.normalize(NORMAL_FORMS[form])));
      },
      find_matches: (...text) => keep(matcher.call("pattern_find_matches", instance.view(...text))),
      take_result: (address) => instance.view(address, result.length).set(result),
    };
    const instance = new Instance(await WebAssembly.instantiate(await predictor(), { host }));
    const description = JSON.parse(decoder.decode(instance.call("model_open", bytes)));
    if (description.pattern !== undefined) {
      matcher = new Instance(await WebAssembly.instantiate(await regex()));
      matcher.call("pattern_open", encoder.encode(description.pattern));
    }
    return new Model(instance, description);
  };
}

/** A function that gives the compiled module. After a failure, it tries again. */
function compiledOnce(read) {
  let compiled;
  const forget = (error) => {
    compiled = undefined;
    throw error;
  };
  return () => (compiled ??= read().then((bytes) => WebAssembly.compile(bytes)).catch(forget));
}

async function asBytes(file) {
  if (ArrayBuffer.isView(file)) return new Uint8Array(file.buffer, file.byteOffset, file.byteLength);
  if (file instanceof ArrayBuffer) return new Uint8Array(file);
  if (file?.ok === false) throw new Error(`cannot fetch ${file.url}: status ${file.status}`);
  if (typeof file?.arrayBuffer === "function") return new Uint8Array(await file.arrayBuffer());
  throw new TypeError("give the model as bytes, a Blob or a Response");
}

/** `JSON.stringify` would write a typed array as an object, and an infinity as a missing value. */
function forJson(_key, value) {
  if (ArrayBuffer.isView(value)) return Array.from(value);
  if (value instanceof Map) return Object.fromEntries(value);
  if (value === Infinity || value === -Infinity) return value > 0 ? "inf" : "-inf";
  if (typeof value !== "bigint") return value;
  return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}

class Model {
  #instance;

  constructor(instance, description) {
    this.#instance = instance;
    this.description = description;
  }

  predict(record, options) {
    if (typeof record === "string") {
      throw new TypeError("give an object such as { text }, or give JSON to predictJson");
    }
    return JSON.parse(this.predictJson(JSON.stringify(record, forJson) ?? "", options));
  }

  predictJson(record, { probabilities = false } = {}) {
    if (typeof record !== "string") throw new TypeError("give the record as a string of JSON");
    const bytes = encoder.encode(record);
    return decoder.decode(this.#instance.call("model_predict", bytes, probabilities ? 1 : 0));
  }
}
