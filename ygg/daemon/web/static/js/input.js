// Input that looks like a command and is not one. It is stopped before any view sees it.

// Safari ends the composition before it sends that last key, and marks the key only by this code.
const COMPOSING_CODE = 229;

export function guardInput() {
  addEventListener("click", onClick, { capture: true });
  addEventListener("keydown", onKey, { capture: true });
}

/** The second half of a double click would press whatever has slid under the pointer. */
function onClick(event) {
  if (event.detail < 2 || !event.target.closest("button")) return;
  event.preventDefault();
  event.stopPropagation();
}

/** While an input method composes, Enter picks a word and Escape drops it. */
function onKey(event) {
  if (!event.isComposing && event.keyCode !== COMPOSING_CODE) return;
  event.stopPropagation();
  if (["Enter", "Escape"].includes(event.key)) event.preventDefault();
}
