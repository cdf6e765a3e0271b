// What each group, kind of layer and precision is called, and its colour: a class of colours.css.

/** In the order shown. The colours are the terminal's. */
const GROUPS = new Map([
  ["embedding", ["Embedding", "purple", "Turns each token into a vector."]],
  ["attention", ["Attention", "blue", "Lets a token look at the tokens before it."]],
  ["linear_attention", ["Linear attention", "sky", "Sums up the earlier tokens in a state of fixed size."]],
  ["mlp", ["MLP", "green", "A feed-forward network that every token passes through."]],
  ["experts", ["Experts", "orange", "Many feed-forward networks, of which a token uses a few."]],
  ["shared_expert", ["Shared expert", "yellow", "An expert that every token uses."]],
  ["router", ["Router", "grey", "Chooses the experts for each token."]],
  ["norm", ["Norms", "grey", "Keep the vectors at a steady scale."]],
  ["convolution", ["Convolution", "grey", "Mixes neighbouring tokens."]],
  ["hyper_connection", ["Hyper-connections", "grey", "Mix several residual streams."]],
  ["output_head", ["Output head", "purple", "Turns a vector into a score for each token."]],
  ["mtp", ["MTP", "grey", "Multi-token prediction: drafts tokens ahead."]],
  ["vision", ["Vision tower", "grey", "Turns images into vectors."]],
  ["audio", ["Audio tower", "grey", "Turns sound into vectors."]],
  ["other", ["Other", "red", "Tensors whose role weigh does not know."]],
]);

const MIXER_COLOURS = new Map([
  ["full attention", "blue"],
  ["latent attention", "blue"],
  ["sliding attention", "blue windowed"],
  ["chunked attention", "blue windowed"],
  ["compressed attention", "blue pooled"],
  ["linear attention", "sky"],
]);

/** Each with the bits that it stays under. */
const PRECISIONS = [
  { under: 3, label: "under 3 bits", colour: "bits-2" },
  { under: 4, label: "3–4 bits", colour: "bits-3" },
  { under: 5, label: "4–5 bits", colour: "bits-4" },
  { under: 6, label: "5–6 bits", colour: "bits-5" },
  { under: 8, label: "6–8 bits", colour: "bits-6" },
  { under: 16, label: "8–16 bits", colour: "bits-8" },
  { under: Infinity, label: "16 bits or more", colour: "bits-16" },
];

export const GROUP_ORDER = [...GROUPS.keys()];

/** @param {string} group */
export function groupLook(group) {
  const [label, colour, purpose] = GROUPS.get(group) ?? [group, "grey", ""];
  return { label, colour, purpose };
}

/** @param {string} mixer */
export const mixerColour = (mixer) => MIXER_COLOURS.get(mixer) ?? "grey";

/** @param {number | null} bits */
export function precisionLook(bits) {
  const step = PRECISIONS.find(({ under }) => bits !== null && bits < under);
  return step ?? { under: Infinity, label: "no parameters", colour: "grey" };
}

/** The steps that occur, from the fewest bits up. @param {(number | null)[]} bits */
export function precisionLegend(bits) {
  const found = new Set(bits.map(precisionLook));
  return PRECISIONS.filter((step) => found.has(step));
}
