// Port usage: in a cell, in full, and as a filter.

/** `v01` for v0 and v1, unless that could be misread. */
function portSet(ports) {
  const letters = ports[0]?.replace(/\d$/, "");
  const isRun =
    /^\D+$/.test(letters) &&
    ports.every((port) => port.length === letters.length + 1 && port.replace(/\d$/, "") === letters);
  return isRun ? letters + ports.map((port) => port.at(-1)).join("") : ports.join("/");
}

const termText = ({ count, ports }) => `${count}×${portSet(ports)}`;
const portsOf = (card) => card?.usage?.flatMap((part) => part.ports) ?? [];

/** For the dialog of terms: what each port of each CPU runs. */
function portTerms() {
  const known = cpus.filter((cpu) => cpu.ports.length > 0);
  return Object.fromEntries(known.map((cpu) => [`Ports of ${cpu.title}`, Object.fromEntries(cpu.ports)]));
}

function usageCell(card) {
  if (!card?.usage) return card?.cycles ? span("soft", ABSENT) : headline(card);
  const parts = card.usage.map((part) => span("whole", span("soft", `${part.count}×`), portSet(part.ports)));
  return separated(
    [parts.length > 0 ? separated(parts, " + ") : span("soft", "none"), qualityMark(card.quality), warningMark(card)],
    " ",
  );
}

function usageBox(card, cpu) {
  const used = cpu.ports.filter(([port]) => portsOf(card).includes(port));
  const slots =
    isPresent(card.slots) && `${counted(card.slots, "slot")}${cpu.width ? ` (the core has ${cpu.width} a cycle)` : ""}`;
  const marks = (port) => card.usage.map((part) => (part.ports.includes(port) ? "●" : span("soft", "·")));
  const rows = used.map(([port, runs]) => [port, ...marks(port), span("soft", runs)]);
  const usage =
    used.length > 0
      ? grid(["port", ...card.usage.map(termText), "runs"], rows)
      : card.usage && element("p", { class: "soft" }, "It takes no execution port.");
  return element(
    "div",
    { class: "box" },
    element("h4", {}, span("path", term("ports")), span("notes", qualityMark(card.quality)), slots),
    usage,
  );
}

const PORT_RULES = {
  "": { label: "can use any of", holds: (used, isChosen) => used.some(isChosen) },
  only: { label: "uses only", holds: (used, isChosen) => used.length > 0 && used.every(isChosen) },
  not: { label: "avoids", holds: (used, isChosen) => !used.some(isChosen) },
};

function portFilter() {
  const known = groupBy(
    cpus.flatMap((cpu) => cpu.ports),
    ([port]) => port,
  );
  const choices = [...known].map(([value, uses]) => ({ value, label: value, note: uses.length === 1 && uses[0][1] }));
  const options = Object.entries(PORT_RULES).map(([name, { label }]) => new Option(`The form ${label}`, name));
  const select = element("select", { id: "port-rule", "aria-label": "Rule", autocomplete: "off" }, options);
  select.addEventListener("change", () => goFiltered({ "port-rule": select.value }));
  const rule = () => (Object.hasOwn(PORT_RULES, address.get("port-rule")) ? address.get("port-rule") : "");
  const ports = menu("port", "Ports", choices, select);
  const sync = () => {
    ports.sync();
    select.value = rule();
    if (rule() && address.get("port")) ports.node.querySelector("summary").firstChild.after(`, ${rule()}`);
  };
  const test = () => {
    const [chosen, { holds }] = [address.list("port"), PORT_RULES[rule()]];
    const passes = (card) => card.usage && holds(portsOf(card), (port) => chosen.includes(port));
    return chosen.length > 0 ? (row) => shownCards(row, "ports").some(passes) : null;
  };
  return { keys: ["port", "port-rule"], node: ports.node, sync, test };
}
