// Sets of whole numbers, such as the layers that hold a tensor.

/** @import { Runs } from "weigh/types.js" */

/** @param {Runs} runs */
export const sizeOf = (runs) => runs.reduce((sum, [first, last, step]) => sum + (last - first) / step + 1, 0);

/** @param {Runs} runs @param {number} number */
export const includes = (runs, number) =>
  runs.some(([first, last, step]) => number >= first && number <= last && (number - first) % step === 0);

/** @param {Runs} runs */
export function* numbersOf(runs) {
  for (const [first, last, step] of runs)
    for (let number = first; number <= last; number += step) yield number;
}

/** "7", "{0–91}", "{3,7,…91}" @param {Runs} runs */
export function describeRuns(runs) {
  const pieces = runs.map(([first, last, step]) => {
    if (first === last) return String(first);
    return step === 1 ? `${first}–${last}` : `${first},${first + step},…${last}`;
  });
  if (sizeOf(runs) === 1) return pieces[0];
  return `{${pieces.length > 3 ? `${pieces[0]},${pieces[1]},…${runs[runs.length - 1][1]}` : pieces}}`;
}
