/**
 * Opens a model of aitken, CRFsuite, Wapiti, CRF++ or LIBLINEAR from the bytes of its file, or from
 * a `Blob` or a `Response`. The garbage collector frees it.
 */
export function open(
  file: ArrayBuffer | ArrayBufferView | { arrayBuffer(): Promise<ArrayBuffer> },
): Promise<Model>;

/**
 * A record that does not fit throws an `Error`, and the model goes on working. If the module itself
 * fails, as it does without memory, this model throws from then on, and must be opened again.
 */
export interface Model {
  readonly description: Description;
  /** What `aitken predict --json` prints for a record, parsed. */
  predict(record: object, options?: PredictOptions): Answer;
  /** The same from a JSON text to that line. */
  predictJson(record: string, options?: PredictOptions): string;
}

export interface PredictOptions {
  /** Adds the probability of every label, unless the model is a regressor. */
  probabilities?: boolean;
}

export interface Answer {
  /** A classifier's class, or a regressor's number. */
  label?: string | number;
  /** The set of labels of a row, or the label of each token. */
  labels?: string[];
  /** For a CRF with several columns of labels: those of each. */
  columns?: Record<string, string[]>;
  /** By label. A list of tokens has one object for each token. */
  probabilities?: Record<string, number> | Record<string, number>[];
  /** The text that a CRF was given, and the spans that it has found. */
  text?: string;
  spans?: Span[];
}

export interface Span {
  /** In code points, and not in UTF-16: `Array.from(text).slice(start, end)`. */
  start: number;
  end: number;
  label: string;
  text: string;
  probability: number;
}

export type Description = {
  kind: "crf" | "linear" | "cnn";
  /** A regressor has none. */
  labels: string[];
  /** The form of a record, in words. */
  record: string;
  /** The regular expression that cuts a text into tokens, if the model has one. */
  pattern?: string;
} & (
  | { reads: "columns"; columns: Column[] }
  | { reads: "array"; shape: number[] }
  | { reads: "tokens"; width: number }
  | { reads: "text" | "attributes" | "features" | "indices" }
);

export interface Column {
  name: string;
  role: "number" | "category" | "text" | "time" | "number and category";
  /** The first categories of the training data. There may be more. */
  categories: string[];
}
