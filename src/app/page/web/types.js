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
 * @property {string[]} [stored] the ends of the names that a packed weight has in its files
 * @property {[tensors: number, ...files: number[]][]} [files] by stretches, the last axis fastest
 * @property {Row} [whole] the row of which this is a part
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

/** @typedef {[figure: number, layers: Runs][]} ByLayer */

/**
 * A quant's figures. `loss` and the costs are its merit under fit's rule.
 * @typedef {object} QuantTerms
 * @property {string} name
 * @property {number} bits
 * @property {number} bytes
 * @property {number} active_bytes what a token reads
 * @property {number} lookup_bytes what llama.cpp keeps off a card
 * @property {number} layer_bytes a shared ByLayer
 * @property {number} expert_bytes likewise
 * @property {number} mtp_layers
 * @property {boolean} is_stored
 * @property {boolean} is_native
 * @property {boolean} is_candidate
 * @property {number} loss
 * @property {number} cost
 * @property {number} offload_cost
 * @property {number} capability
 */

/**
 * A quant in one runtime. Each number is an index into the model's `plans.shared`.
 * @typedef {object} Offer
 * @property {number} terms QuantTerms
 * @property {number} classes for each class of machine, the cards of a layer and the index of an Overhead[][]
 * @property {number} warnings
 * @property {boolean} is_written by `weigh quantize` alone
 * @property {string[]} [commands] with blanks
 * @property {string} [command_at_own_context]
 * @property {number} [requirements]
 * @property {number} [requirements_of_any_card]
 */

/**
 * For one cache type and context. The last two are shared: flags with blanks, and the cache as a ByLayer.
 * @typedef {[cache: number, rest: number, flags: number, layerCache: number]} Overhead
 */

/**
 * @typedef {object} RuntimeTerms
 * @property {string} name
 * @property {boolean} is_own the source is a quant that only this runtime loads
 * @property {boolean} generates
 * @property {number} projector_bytes
 * @property {string[]} left_out options of `weigh quantize`
 * @property {string[]} warnings
 * @property {Offer[]} quants
 */

/** @typedef {{kind: "card" | "mac" | "unified" | "cpu", count: number, is_large: boolean}} MachineClass */
/**
 * @typedef {MachineClass & {name: string, memory_bytes: number, usable_bytes: number, bandwidth: number,
 *   fp8: boolean, capability: number}} Device
 */

/**
 * @typedef {object} RuntimeRule
 * @property {string} engine
 * @property {string[]} cache_types
 * @property {MachineClass[]} classes
 * @property {number} share of the memory that it takes
 * @property {[memory: number, tokens: number][]} contexts its own, from so much memory on
 */

/**
 * The figures and phrases of fit's rule, as src/plan/fit defines them.
 * @typedef {object} Rule
 * @property {Device[]} devices
 * @property {Record<string, RuntimeRule>} runtimes
 * @property {Record<string, number>} costs
 * @property {Record<string, string>} reasons
 * @property {Record<string, string>} phrases
 * @property {number} large_card_bytes
 * @property {number} likely_ram_bytes
 * @property {number} ram_bandwidth
 * @property {number} usual_context
 * @property {number} usual_sequences
 */

/**
 * @typedef {object} Model
 * @property {string} name
 * @property {string} source
 * @property {string | null} revision
 * @property {{repository: string, checked: string, release: {quant: string, bytes: number} | null} | null} profile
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
 * @property {{obstacle: string | null, command: string, contexts: number[]}} fit
 * @property {{runtimes: RuntimeTerms[], shared: any[], experts: number, experts_used: number}} plans
 * @property {{source: string, revision: string | null}} request opens the same weights again
 * @property {string[]} files
 * @property {string[]} warnings
 */

/**
 * What `weigh view --json` prints.
 * @typedef {object} Catalogue
 * @property {string} date
 * @property {Model[]} models
 * @property {Rule} rule
 */

/** @typedef {{mean: number, low: number, high: number, p99: number}} Divergence */

/**
 * @typedef {object} Quality
 * @property {Divergence | null} kld
 * @property {number | null} top1_agreement
 * @property {number | null} perplexity_ratio
 * @property {boolean} passes
 */

/** @typedef {{asked: number, pass_rate: number, baseline_pass_rate: number, passes: boolean}} PassRate */
/** @typedef {{cosine: {mean: number} | null, agreement: {mean: number}, agreement_of: string}} Likeness */

/**
 * A server has no bytes.
 * @typedef {Quality & {source: string, label: string, bytes: number | null, weight_error_only: boolean,
 *   slices: Record<string, Quality>, checks: PassRate & {slices?: Record<string, PassRate>} | null,
 *   likeness: Likeness | null, failures: string[], error: string | null}} Candidate
 */

/**
 * What `weigh eval --json` and `weigh pick --json` print.
 * @typedef {object} Results
 * @property {{source: string, label: string, bytes: number | null}} baseline
 * @property {number} tokens
 * @property {number} context
 * @property {{max_kld: number, max_slice_kld: number, min_top1: number | null,
 *   max_check_drop: number | null}} thresholds
 * @property {Candidate[]} candidates
 * @property {string | null} chosen
 * @property {{name: string, limit_bytes: number}} [device]
 * @property {string | null} [reason] why none was chosen
 * @property {string | null} [why_chosen]
 * @property {string | null} [command]
 * @property {string[]} warnings
 */

export {};
