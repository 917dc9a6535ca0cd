// The view lives in the address, and nowhere else. Controls write to it and are set from it, so a
// reload, Back and a shared link all give what they show.

const address = {
  params: new URLSearchParams(location.hash.slice(1)),
  /** The control that is being typed in. Its keystrokes make one step of the history. */
  typist: null,
  redraw: () => {},

  get(key) {
    return this.params.get(key) ?? "";
  },

  list(key) {
    return this.params.getAll(key);
  },

  /** Sets each key to a value or a list of them, and gives the new address. */
  with(changes) {
    for (const [key, values] of Object.entries(changes)) {
      this.params.delete(key);
      for (const value of [values].flat().filter(isPresent)) this.params.append(key, value);
    }
    const hash = this.params.toString();
    return location.href.split("#")[0] + (hash && `#${hash}`);
  },

  /** Shows another view, which Back will leave. */
  go(changes, typist = null) {
    const next = this.with({ open: [], ...changes });
    if (typist && typist === this.typist) history.replaceState(null, "", next);
    else history.pushState(null, "", next);
    this.typist = typist;
    this.redraw();
  },

  /** Records something that the page already shows. */
  note(changes) {
    history.replaceState(history.state, "", this.with(changes));
  },

  watch(redraw) {
    this.redraw = redraw;
    addEventListener("change", () => (this.typist = null));
    addEventListener("popstate", () => {
      this.params = new URLSearchParams(location.hash.slice(1));
      this.typist = null;
      redraw();
    });
  },
};

/** Ties a text box to a key. What it returns sets the box from the address. */
function bindBox(box, key) {
  box.addEventListener("input", () => address.go({ [key]: box.value, dot: "" }, box));
  return () => {
    if (box.value !== address.get(key)) box.value = address.get(key);
  };
}
