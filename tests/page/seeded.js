// Choices that are the same in every run.

/** Gives a function that picks one of some items. */
export function seeded(seed) {
  let state = seed + 1;
  return (items) => {
    state = (state * 48271) % 2147483647;
    return items[(state >> 8) % items.length];
  };
}
