// The JSON that the page is given.

/** @typedef {[first: number, last: number, step: number][]} Runs */

/**
 * Tensors that differ only in the numbers in their names: parts[0], a number of axes[0], parts[1], ...
 * The figures are those of one tensor.
 * @typedef {object} Row
 * @property {string[]} parts
 * @property {Runs[]} axes
 * @property {string} [stack] the list of layers that they are in; axes[0] is then the layer
 * @property {string} group
 * @property {string} type
 * @property {number[]} shape
 * @property {number} parameters
 * @property {number} active
 * @property {number} bytes
 * @property {string} [standing] why they count as no parameters
 */

/** @typedef {[number: number, meaning: string][]} Product */
/** @typedef {Record<string, Product[] | undefined>} Arithmetic by group */

/**
 * @typedef {object} LayerKind
 * @property {string} stack
 * @property {Runs} indices
 * @property {string} mixer
 * @property {number} [heads]
 * @property {number} [kv_heads]
 * @property {number} [window]
 * @property {Arithmetic} arithmetic
 */

/**
 * @typedef {object} Formula
 * @property {string} status
 * @property {string} reason
 * @property {{group: string, formula: number, headers: number}[]} groups
 * @property {number} difference_count
 * @property {string[]} differences
 */

/**
 * @typedef {object} Quant
 * @property {string} name
 * @property {number} bits
 * @property {number} bytes
 * @property {number[]} device_bytes the part on the device, by class of machine
 * @property {boolean} is_stored
 * @property {boolean} adds_nothing it has more bits than the source
 * @property {string} [write]
 * @property {string} [serve] without its flags
 */

/** @typedef {[kv: number, state: number, buffers: number, reserve: number, serveFlags: number]} Overhead */

/**
 * @typedef {object} RuntimeFit
 * @property {string} name
 * @property {boolean} estimate
 * @property {Quant[]} quants
 * @property {Overhead[][][]} overheads by class of machine, cache type and context
 */

/**
 * @typedef {object} Machine
 * @property {string} device
 * @property {number} count
 * @property {number} class
 * @property {number} memory_bytes of one device
 * @property {number} usable_bytes
 * @property {number} roomy_bytes the most that is not tight
 */

/**
 * @typedef {object} Model
 * @property {string} name
 * @property {string} source
 * @property {string | null} revision
 * @property {{repository: string, checked: string} | null} profile
 * @property {string} format
 * @property {boolean} estimate
 * @property {number} tensor_count
 * @property {number} bytes
 * @property {{total: number, backbone: number, active: number}} parameters
 * @property {{name: string, hidden_size: number, vocabulary: number, context: number, experts: number,
 *   experts_used: number}} architecture zero for what is not known
 * @property {Row[]} tensors
 * @property {LayerKind[]} layers
 * @property {Arithmetic} arithmetic of what is in no layer
 * @property {Formula} formula
 * @property {{obstacle: string | null, command: string, contexts: number[], runtimes: RuntimeFit[]}} fit
 * @property {string[]} warnings
 */

/**
 * What `weigh view --json` prints.
 * @typedef {object} Catalogue
 * @property {string} date
 * @property {Model[]} models
 * @property {Record<string, {cache_types: string[], machines: Machine[]}>} runtimes
 * @property {string[]} serve_flags
 */

/** @typedef {{mean: number, low: number, high: number, p99: number}} Divergence */

/**
 * @typedef {object} Quality
 * @property {Divergence | null} kld
 * @property {number | null} top1_agreement
 * @property {number | null} perplexity_ratio
 * @property {boolean} passes
 */

/**
 * @typedef {Quality & {source: string, label: string, bytes: number, weight_error_only: boolean,
 *   slices: Record<string, Quality>, failures: string[], error: string | null}} Candidate
 */

/**
 * What `weigh eval --json` and `weigh pick --json` print.
 * @typedef {object} Results
 * @property {{source: string, label: string, bytes: number}} baseline
 * @property {number} tokens
 * @property {number} context
 * @property {{max_kld: number, max_slice_kld: number, min_top1: number | null,
 *   max_check_drop: number | null}} thresholds
 * @property {Candidate[]} candidates
 * @property {string | null} chosen
 * @property {{name: string, limit_bytes: number}} [device]
 * @property {string[]} warnings
 */

export {};
