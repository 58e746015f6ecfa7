// An instance of one of the modules, whose functions take and give bytes as `buffer.rs` says.

// A module has 32-bit addresses, and Rust allocates at most half of them at once.
const MAX_BYTES = 2 ** 31 - 1;

export class Instance {
  /** The instance's exports, until it traps. */
  #exports;

  constructor({ exports }) {
    this.#exports = exports;
  }

  /** Some of the instance's memory, which is valid until the instance runs again. */
  view(address, length) {
    return new Uint8Array(this.#exports.memory.buffer, address >>> 0, length);
  }

  /** Calls a function on some bytes, and returns a view of its result or throws its error. */
  call(name, bytes, ...options) {
    const exports = this.#exports;
    if (!exports) throw new Error("this model has stopped after a failure: open it again");
    const address = bytes.length <= MAX_BYTES && exports.buffer_reserve(bytes.length);
    if (!address) throw new Error("there is not enough memory");
    this.view(address, bytes.length).set(bytes);
    let hasSucceeded;
    try {
      hasSucceeded = exports[name](...options);
    } catch (cause) {
      // A trap unwinds nothing, so the instance's memory may be half written.
      this.#exports = undefined;
      throw new Error("aitken has run out of memory or hit a bug: open the model again", { cause });
    }
    const result = this.view(exports.buffer_address(), exports.buffer_length());
    if (!hasSucceeded) throw new Error(new TextDecoder().decode(result));
    return result;
  }
}
