// How the figures in view are spread. A bar sets the filter to its own range.

const BARS = { count: 17, width: 13, height: 44, labelHeight: 14, labelEvery: 4 };

/** `key` is that of the range filter, and `step` the cycles in a bar. The last bar has all the rest. */
function histogram(key, step, figuresOf) {
  const picture = shape("svg", {
    viewBox: `0 0 ${BARS.count * BARS.width + 6} ${BARS.height + BARS.labelHeight}`,
    role: "img",
    "aria-label": `Forms by ${key}`,
  });
  const last = BARS.count - 1;
  const bar = (count, place, tallest) => {
    const [x, height] = [place * BARS.width, count && Math.max(1.5, (count / tallest) * BARS.height)];
    const label = `${place * step}${place === last ? "+" : ""}`;
    const limits = {
      [`${key}-min`]: Math.max(0, (place - 0.5) * step),
      [`${key}-max`]: place < last && (place + 0.5) * step,
    };
    return shape(
      "g",
      { class: count > 0 && "bar", onclick: () => count > 0 && goFiltered(limits) },
      shape("title", {}, `${key} about ${label}: ${counted(count, "figure")}`),
      shape("rect", { class: "slot", x, y: 0, width: BARS.width, height: BARS.height }),
      shape("rect", { x: x + 1, y: BARS.height - height, width: BARS.width - 2, height, rx: 1.5 }),
      place % BARS.labelEvery === 0 &&
        shape("text", { x: x + BARS.width / 2, y: BARS.height + BARS.labelHeight - 2 }, label),
    );
  };
  const draw = (rows) => {
    const counts = new Array(BARS.count).fill(0);
    for (const row of rows) {
      for (const cycles of figuresOf(row)) if (isPresent(cycles)) counts[Math.min(last, Math.round(cycles / step))]++;
    }
    fill(
      picture,
      counts.map((count, place) => bar(count, place, Math.max(...counts))),
    );
  };
  return {
    node: element("figure", { class: "histogram" }, element("figcaption", {}, `Forms by ${key}`), picture),
    draw,
  };
}
