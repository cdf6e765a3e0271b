// Bruls, Huizing and van Wijk's squarified treemap.

/** @typedef {{x: number, y: number, width: number, height: number}} Box */

/** The most stretched of a line's tiles. @param {number} largest @param {number} smallest @param {number} area @param {number} side */
function worstRatio(largest, smallest, area, side) {
  const squaredThickness = (area / side) ** 2;
  return Math.max(largest / squaredThickness, squaredThickness / smallest);
}

/**
 * @param {number[]} values above zero, largest first
 * @param {number} aspect the whole's width over its height
 * @returns {Box[]} in shares of the whole's width and height
 */
export function squarify(values, aspect) {
  const total = values.reduce((a, b) => a + b, 0);
  const areas = values.map((value) => (value / total) * aspect);
  /** @type {Box[]} */
  const boxes = [];
  for (let first = 0, x = 0, y = 0; first < areas.length;) {
    const isColumn = aspect - x >= 1 - y;
    const side = Math.max(isColumn ? 1 - y : aspect - x, Number.EPSILON);
    let end = first + 1;
    let area = areas[first];
    const ratio = (/** @type {number} */ last, /** @type {number} */ sum) =>
      worstRatio(areas[first], areas[last], sum, side);
    while (end < areas.length && ratio(end, area + areas[end]) <= ratio(end - 1, area)) area += areas[end++];

    const thickness = area / side;
    for (let along = 0; first < end; first++) {
      const length = areas[first] / thickness;
      const [left, top, width, height] = isColumn
        ? [x, y + along, thickness, length]
        : [x + along, y, length, thickness];
      boxes.push({ x: left / aspect, y: top, width: width / aspect, height });
      along += length;
    }
    if (isColumn) x += thickness;
    else y += thickness;
  }
  return boxes;
}
