// What a person asks for while a save is under way is done after it, in order.

let last = null;
let generation = 0;

export const isWaiting = () => last !== null;

/** Runs `work` now, or else after all that was asked for before. */
export function inTurn(work) {
  const asked = generation;
  const run = async () => asked === generation && work();
  const result = last ? last.then(run) : run();
  const own = (last = result.catch(() => {}).then(() => last === own && (last = null)));
  return result;
}

/** For when a dialog opens: keys that were pressed before it must not act after it. */
export function dropWaiting() {
  generation++;
}
