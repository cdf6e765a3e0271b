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

/** "7", "{0–91}", "{3,7,…91}", "{1,3,6–9}": every number is said or implied. @param {Runs} runs */
export function describeRuns(runs) {
  const pieces = runs.map(([first, last, step]) => {
    if (first === last) return String(first);
    if (step > 1 && last === first + 2 * step) return `${first},${first + step},${last}`;
    return step === 1 ? `${first}–${last}` : `${first},${first + step},…${last}`;
  });
  return sizeOf(runs) === 1 ? pieces[0] : `{${pieces}}`;
}
