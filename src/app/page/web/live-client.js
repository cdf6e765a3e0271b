// Runs jobs on the server that gave out this page.

/** @typedef {{command: string, source?: string, options?: Record<string, string | boolean>}} Order */
/** @typedef {{stage: string, done: number, total: number, note: string}} Progress */

const LONGEST_PAUSE = 400; // in milliseconds

/** @param {string} path @param {object} [body] */
async function ask(path, body) {
  const reply = await fetch(
    path + location.search,
    body && { method: "POST", body: JSON.stringify(body) },
  ).catch(() => {
    throw new Error("the server does not answer. Start `weigh view --serve` again.");
  });
  const answer = await reply.json();
  if (!reply.ok) throw new Error(answer.error);
  return answer;
}

/** The number of the job that is writing, or zero. @returns {Promise<number>} */
export const writer = async () => (await ask("/writer")).job;

/**
 * Gives the command's JSON, or null once it is cancelled. Throws an Error with the program's message.
 * @param {Order | number} order or a job that runs already
 * @param {AbortSignal} signal @param {(progress: Progress) => void} [onProgress]
 * @returns {Promise<any>}
 */
export async function run(order, signal, onProgress) {
  const job = typeof order === "number" ? order : (await ask("/jobs", order)).job;
  for (let pause = 0; ; pause = Math.min(pause + 25, LONGEST_PAUSE)) {
    if (signal.aborted) await ask(`/jobs/${job}/cancel`, {});
    const answer = await ask(`/jobs/${job}`);
    if (answer.state === "failed") throw new Error(answer.error);
    if (answer.state !== "running") return answer.result ?? null;
    onProgress?.(answer);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}
