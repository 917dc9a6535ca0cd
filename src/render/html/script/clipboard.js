// Copying.

const TOAST_MILLISECONDS = 2000;
let toastTimer;

function toast(text) {
  byId("toast").textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").textContent = ""), TOAST_MILLISECONDS);
}

/** By way of a selection, since a page served over plain HTTP has no `navigator.clipboard`. */
function copy(text, what) {
  const focused = document.activeElement;
  const box = element("textarea", { class: "offscreen", readonly: true }, text);
  document.body.append(box);
  box.select();
  const isCopied = document.execCommand("copy");
  box.remove();
  focused.focus({ preventScroll: true });
  toast(isCopied ? `Copied ${what}` : "The browser did not allow copying");
}

const copyButton = (label, what, textOf) => button(label, () => copy(textOf(), what), { class: "copy" });

/** Lines of cells, which a spreadsheet pastes as columns and never takes for a formula. */
function tabSeparated(lines) {
  const isFormula = (text) => /^[=+@-]/.test(text) && Number.isNaN(Number(text));
  const cell = (text) => (isFormula(text) ? `'${text}` : text);
  return lines.map((cells) => cells.map((text) => cell(text.replace(/\s+/g, " ").trim())).join("\t")).join("\n");
}
