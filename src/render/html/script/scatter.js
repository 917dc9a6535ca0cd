// A plot of one figure against another. Its dots and the table's rows select each other.

const PLOT = { size: 340, left: 44, bottom: 36, margin: 14 };
/** The axes are logarithmic above about this many cycles and linear below, so that zero has a place. */
const KNEE = 0.5;
/** Rows whose dots would lie closer than this share one. */
const DOT_SPACING = 3;
/** How far from a dot the pointer may be. */
const DOT_REACH = 12;

/** Both axes reach the largest figure, so no dot is moved to fit. */
function scaleOf(points) {
  const highest = 2 ** Math.ceil(Math.log2(points.reduce((most, point) => Math.max(most, ...point), 2)));
  const share = (cycles) => Math.log1p(cycles / KNEE) / Math.log1p(highest / KNEE);
  const ticks = [0];
  for (let tick = 1; tick <= highest; tick *= highest > 4096 ? 16 : highest > 16 ? 4 : 2) ticks.push(tick);
  return {
    highest,
    ticks,
    x: (cycles) => PLOT.left + share(cycles) * (PLOT.size - PLOT.left - PLOT.margin),
    y: (cycles) => PLOT.size - PLOT.bottom - share(cycles) * (PLOT.size - PLOT.bottom - PLOT.margin),
  };
}

function axes({ x, y, ticks, highest }, [across, up]) {
  const tick = (cycles) => [
    shape("line", { x1: x(0), x2: x(highest), y1: y(cycles), y2: y(cycles) }),
    shape("line", { x1: x(cycles), x2: x(cycles), y1: y(0), y2: y(highest) }),
    shape("text", { x: x(0) - 5, y: y(cycles) + 3, class: "end" }, String(cycles)),
    shape("text", { x: x(cycles), y: y(0) + 14 }, String(cycles)),
  ];
  return [
    ticks.map(tick),
    shape("line", { class: "diagonal", x1: x(0), y1: y(0), x2: x(highest), y2: y(highest) }),
    shape("text", { x: (x(0) + x(highest)) / 2, y: PLOT.size - 4 }, `${across}, in cycles`),
    shape("text", { transform: `translate(10 ${(y(0) + y(highest)) / 2}) rotate(-90)` }, `${up}, in cycles`),
  ];
}

function plotKey(kinds, backdropName) {
  const entry = (word, label) => element("li", {}, element("span", { class: "swatch", "data-word": word }), label);
  return element(
    "ul",
    { class: "key" },
    kinds.map((word) => entry(word, term(word))),
    entry("backdrop", backdropName),
  );
}

/** A row with a `point` gets a dot in the colour of its `kind`. Earlier `kinds` are drawn on top. */
function scatter({ rows, titles, kinds, backdropName, nameOf }) {
  const plotted = rows.filter((row) => row.point);
  const scale = scaleOf([...data.backdrop, ...plotted.map((row) => row.point)]);
  const placeOf = ([across, up]) => ({ cx: scale.x(across), cy: scale.y(up) });
  const dotOf = (point) =>
    Object.values(placeOf(point))
      .map((at) => Math.round(at / DOT_SPACING))
      .join("-");
  for (const row of plotted) row.dot = dotOf(row.point);

  const backdrop = shape(
    "g",
    {},
    [...groupBy(data.backdrop, dotOf).values()].map(([point]) =>
      shape("circle", { ...placeOf(point), r: 2, "data-word": "backdrop" }),
    ),
  );
  const [dots, rings, readout] = [
    shape("g", { id: "dots" }),
    shape("g", { id: "rings" }),
    element("p", { class: "readout" }),
  ];
  const label = `${titles[1]} against ${titles[0]}`;
  const picture = shape(
    "svg",
    { viewBox: `0 0 ${PLOT.size} ${PLOT.size}`, role: "img", "aria-label": label },
    axes(scale, titles),
    backdrop,
    dots,
    rings,
  );
  let inView = new Map();

  const ring = (pointed, chosen, others = 0) => {
    const chosenDot = inView.get(address.get("dot"))?.[0];
    const ringed = [pointed, chosenDot, ...chosen].filter((row) => row?.point);
    fill(
      rings,
      ringed.map((row) => shape("circle", { ...placeOf(row.point), r: 8, class: "ring" })),
    );
    const figures = pointed?.point?.map((cycles, axis) => `${titles[axis]} ${fixed(cycles)}`).join(", ");
    fill(
      readout,
      figures
        ? `${nameOf(pointed)}${others > 0 ? ` and ${others} more` : ""}: ${figures}`
        : "Choose a dot to see its rows, or a row to see its dot.",
    );
  };
  const rowsAt = (event) => {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
    const distance = ([row]) => Math.hypot(scale.x(row.point[0]) - x, scale.y(row.point[1]) - y);
    return (
      [...inView.values()]
        .filter((alike) => distance(alike) <= DOT_REACH)
        .sort((a, b) => distance(a) - distance(b))[0] ?? []
    );
  };
  const hover = (alike) => {
    ring(alike[0], openRows(), alike.length - 1);
    picture.classList.toggle("near", alike.length > 0);
    for (const line of lines()) line.classList.toggle("pointed", alike.includes(rowOfLine.get(line)));
  };
  picture.addEventListener("mousemove", (event) => hover(rowsAt(event)));
  picture.addEventListener("mouseleave", () => hover([]));
  picture.addEventListener("click", (event) => {
    const dot = rowsAt(event)[0]?.dot ?? "";
    if (dot || address.get("dot")) address.go({ dot: dot !== address.get("dot") && dot });
    if (address.get("dot")) lines()[0].focus();
  });

  const draw = (passed) => {
    const visible = passed.filter((row) => row.point);
    inView = groupBy(visible, (row) => row.dot);
    const distinct = (kind) => [
      ...groupBy(
        visible.filter((row) => row.kind === kind),
        (row) => row.dot,
      ).values(),
    ];
    fill(
      dots,
      kinds
        .toReversed()
        .map((kind) =>
          distinct(kind).map(([row]) => shape("circle", { ...placeOf(row.point), r: 3.2, "data-word": kind })),
        ),
    );
    backdrop.classList.toggle("faded", passed.length < rows.length);
  };
  document.body.classList.add("plotted");
  return {
    node: element("figure", { class: "scatter" }, picture, plotKey(kinds, backdropName), readout),
    draw,
    point: ring,
  };
}
