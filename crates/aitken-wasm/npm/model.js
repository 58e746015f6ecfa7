// A model, in an instance of the WebAssembly module that is its alone. `index.d.ts` documents it.

const encoder = new TextEncoder();
const decoder = new TextDecoder();

// The module has 32-bit addresses, and Rust allocates at most half of them at once.
const MAX_BYTES = 2 ** 31 - 1;

/** Makes the package's `open` from a function that gets the bytes of the module. */
export function opener(readModule) {
  let compiled;
  return async (file) => {
    const bytes = await asBytes(file);
    compiled ??= readModule().then((module) => WebAssembly.compile(module));
    const module = await compiled.catch((error) => {
      compiled = undefined;
      throw error;
    });
    return new Model(await WebAssembly.instantiate(module), bytes);
  };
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
  if (value === Infinity || value === -Infinity) return value > 0 ? "inf" : "-inf";
  if (typeof value !== "bigint") return value;
  return Number.isSafeInteger(Number(value)) ? Number(value) : String(value);
}

class Model {
  /** The instance's exports, until it traps. */
  #exports;

  constructor(instance, bytes) {
    this.#exports = instance.exports;
    this.description = JSON.parse(this.#call(bytes, (own) => own.model_open()));
  }

  predict(record, options) {
    return JSON.parse(this.predictJson(JSON.stringify(record, forJson) ?? "", options));
  }

  predictJson(record, { probabilities = false } = {}) {
    if (typeof record !== "string") throw new TypeError("give the record as a string of JSON");
    return this.#call(encoder.encode(record), (own) => own.model_predict(probabilities ? 1 : 0));
  }

  /** Fills the buffer, calls a function on it, and returns or throws the text that it then holds. */
  #call(bytes, work) {
    const exports = this.#exports;
    if (!exports) throw new Error("this model has stopped after a failure: open it again");
    const view = (address, length) => new Uint8Array(exports.memory.buffer, address >>> 0, length);
    let hasSucceeded = false;
    let text = "there is not enough memory";
    try {
      const address = bytes.length <= MAX_BYTES && exports.buffer_reserve(bytes.length);
      if (address) {
        view(address, bytes.length).set(bytes);
        hasSucceeded = work(exports);
        text = decoder.decode(view(exports.buffer_address(), exports.buffer_length()));
      }
    } catch (cause) {
      // A trap unwinds nothing, so the instance's memory may be half written.
      this.#exports = undefined;
      throw new Error("aitken has run out of memory or hit a bug: open the model again", { cause });
    }
    if (!hasSucceeded) throw new Error(text);
    return text;
  }
}
