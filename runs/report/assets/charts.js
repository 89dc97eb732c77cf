// Axes and marks, and the chart of a run's context.

const SHAPES = {
  pass_through: "M-2.5 0a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0-5 0",
  rewrite_context: "M0-6.5 6.5 0 0 6.5-6.5 0z",
  rollback: "M-6 0 5-6V6z",
  terminate: "M-5-5H5V5H-5z",
  blocked: "M-6-2.5H6V2.5H-6z",
  not_applied: "M0-6.5 6.5 0 0 6.5-6.5 0zM0-3.5-3.5 0 0 3.5 3.5 0z",
  corrected: "M-6 0-4-2-1.5 1 4.5-5.5 6.5-3.5-1.5 5z",
  rejected: "M-6-4-4-6 6 4 4 6z",
  asked: "M0-6 6 5H-6z",
  observed: "M-5-5H5V5H-5zM-3-3V3H3V-3z",
  failed: "M-6-4-4-6 0-2 4-6 6-4 2 0 6 4 4 6 0 2-4 6-6 4-2 0z",
  compaction: "M-5.5-4.5H5.5L0 5z",
  offload: "M-3.5-3H3.5L0 3z",
  point: "M-6 0a6 6 0 1 0 12 0a6 6 0 1 0-12 0",
};
const mark = (shape, x, y, tone = shape) =>
  h(`path.mark.${tone}`, { d: SHAPES[shape], transform: `translate(${x} ${y})` });
const icon = (shape, tone) => h("svg", { width: 14, height: 14, "aria-hidden": true }, mark(shape, 7, 7, tone));
const stroke = (kind) =>
  h("svg", { width: 20, height: 8, "aria-hidden": true }, h(`path.curve.${kind}`, { d: "M0 4H20" }));
const key = (picture, label) => h("span.key", picture, label);
const markName = (shape) => (shape === "failed" ? "review failed" : (OUTCOMES[shape] ?? shape));
const through = (points) => `M${points.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L")}`;

/** Round values from 0 that reach `limit`. */
function ticks(limit, count, smallest = 0) {
  const rough = Math.max((limit || 1) / count, smallest),
    unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((n) => n * unit >= rough);
  return Array.from({ length: Math.ceil((limit || 1) / step) + 1 }, (_, i) => +(i * step).toPrecision(6));
}

/** Scales, grid and labels. Each axis is {from, to, ticks, text}. */
function plot(width, height, across, up, top = 16) {
  const left = 54,
    right = width - 22,
    bottom = height - 42;
  const x = (value) => left + ((value - across.from) / (across.to - across.from || 1)) * (right - left);
  const y = (value) => bottom - (value / up.ticks.at(-1)) * (bottom - top);
  const axes = [
    up.ticks.map((value) => [
      h("line.grid", { x1: left, x2: right, y1: y(value), y2: y(value) }),
      h("text", { x: left - 10, y: y(value) + 4, "text-anchor": "end" }, up.text(value)),
    ]),
    across.ticks.map((value) =>
      h("text", { x: x(value), y: bottom + 19, "text-anchor": "middle" }, across.text(value)),
    ),
    h("text", { x: (left + right) / 2, y: height - 4, "text-anchor": "middle" }, across.label),
  ];
  return { x, y, left, right, bottom, svg: h("svg", { width, height }, axes) };
}

function turnAxis(first, last, width) {
  const marks = ticks(last, width / 60, 1).filter((turn) => turn >= first && turn <= last);
  return { from: first, to: last, ticks: marks, text: whole, label: "Turn" };
}

/** Drawn at its true width, so that text stays readable on a narrow screen. */
function chart(attributes, draw) {
  const node = h("div.chart", attributes);
  let drawnAt = 0;
  new ResizeObserver(() => {
    if (node.clientWidth && node.clientWidth !== drawnAt) node.replaceChildren(draw((drawnAt = node.clientWidth)));
  }).observe(node);
  return node;
}

function contextChart(entries, open) {
  const own = entries.filter((entry) => !entry.agent),
    turns = own.filter((entry) => entry.kind === "turn");
  if (!turns.length) return null;
  const marks = own.flatMap((entry) => {
    const shapes = { review: isPass(entry) ? "pass_through" : entry.outcome, edit: entry.edit?.type, turn: entry.offloaded && "offload" };
    const shape = shapes[entry.kind];
    return shape ? [{ shape, turn: entry.event.turn, back: entry.edit?.to_turn }] : [];
  });
  const size = turns.at(-1).event.window,
    seenPeak = most(turns.map((turn) => turn.event.context_tokens));
  // A window or an unmanaged size that is far above the rest would flatten the curve, so it runs off the scale.
  const peak = Math.min(most([seenPeak, ...turns.map((turn) => turn.unmanaged)]), 2 * Math.max(size, seenPeak));
  const windowFits = size > 0 && size <= 3 * peak;
  const managed = turns.some((turn) => turn.unmanaged > turn.event.context_tokens);
  const escalated = turns.filter((turn) => turn.event.escalated);
  const readout = h(
    "p.soft.readout",
    { "aria-live": "polite" },
    "Point at a turn, or use the arrow keys. Click or Enter opens it.",
  );
  const cursor = h("line.cursor");
  let at = -1,
    scales;

  function point(index) {
    at = Math.max(0, Math.min(turns.length - 1, index));
    const { event, unmanaged, abandoned } = turns[at],
      x = scales.x(event.turn);
    for (const [name, value] of Object.entries({ x1: x, x2: x, y1: 30, y2: scales.bottom }))
      cursor.setAttribute(name, value);
    readout.textContent = dotted(
      `Turn ${event.turn}: ${whole(event.context_tokens)} tokens${event.window ? `, ${percent(event.context_tokens / event.window)} of the window` : ""}`,
      managed && `${whole(unmanaged)} unmanaged`,
      event.escalated && "escalated",
      abandoned && "abandoned",
      marks.filter((m) => m.turn === event.turn).map((m) => `then ${markName(m.shape)}`),
    );
  }

  function draw(width) {
    const across = turnAxis(turns[0].event.turn, turns.at(-1).event.turn, width);
    const up = { ticks: ticks(Math.max(peak, windowFits ? size : 0), 4, 1), text: brief };
    const { x, y, left, right, bottom, svg } = (scales = plot(width, 260, across, up, 52));
    const curve = (value) => through(turns.map((turn) => [x(turn.event.turn), y(value(turn))]));
    const seen = curve((turn) => turn.event.context_tokens),
      within = (px) => Math.max(left, Math.min(right, px));
    const bands = turns
      .filter((turn) => turn.abandoned)
      .map(({ event }) => {
        return `M${within(x(event.turn - 0.5))} 52H${within(x(event.turn + 0.5))}V${bottom}H${within(x(event.turn - 0.5))}z`;
      });
    const sparse = turns.length < width / 12;
    const drawMark = ({ shape, turn, back }) => [
      back !== undefined && h("path.curve.dashed.rollback", { d: `M${within(x(turn))} 18V5H${within(x(back))}V12` }),
      shape === "pass_through" && !sparse
        ? h("line.whisker.plain", { x1: x(turn), x2: x(turn), y1: 17, y2: 21 })
        : mark(shape, within(x(turn)), shape in OUTCOMES ? 19 : 38),
    ];
    svg.append(
      h(
        "g",
        h("path.area.rollback", { d: bands.join("") }),
        windowFits && h("path.curve.dashed.bad", { d: curve((turn) => turn.event.window) }),
        managed &&
          h(
            "svg",
            { y: 50, width, height: bottom, viewBox: `0 50 ${width} ${bottom}` },
            h("path.curve.dashed.plain", { d: curve((turn) => turn.unmanaged) }),
          ),
        h("path.area.inner", { d: `${seen}V${bottom}H${left}z` }),
        h("path.curve.inner", { d: seen }),
        sparse && turns.map(({ event }) => mark("pass_through", x(event.turn), y(event.context_tokens), "inner")),
        escalated.map(({ event }) => mark("point", x(event.turn), y(event.context_tokens), "escalation")),
        marks.filter((m) => m.shape === "pass_through").map(drawMark),
        marks.filter((m) => m.shape !== "pass_through").map(drawMark),
        cursor,
      ),
    );
    return svg;
  }

  const follow = (event) => {
    const share =
      (event.clientX - event.currentTarget.getBoundingClientRect().left - scales.left) / (scales.right - scales.left);
    point(Math.round(share * (turns.length - 1)));
  };
  const onkeydown = (event) => {
    const leap = Math.ceil(turns.length / 10);
    const to = {
      ArrowLeft: at - 1,
      ArrowRight: at + 1,
      PageUp: at - leap,
      PageDown: at + leap,
      Home: 0,
      End: Infinity,
    }[event.key];
    if (to !== undefined) point(to);
    else if (event.key === "Enter") open(turns[Math.max(at, 0)]);
    else return;
    event.preventDefault();
  };
  const onclick = (event) => (follow(event), open(turns[at]));
  const attributes = {
    tabindex: 0,
    role: "application",
    "aria-label": "Context size by turn",
    onpointermove: follow,
    onclick,
    onkeydown,
  };
  const legend = [
    key(stroke("inner"), "Context"),
    managed && key(stroke("dashed.plain"), `Unmanaged: up to ${brief(most(turns.map((turn) => turn.unmanaged)))}`),
    size > 0 && key(stroke("dashed.bad"), `Window: ${brief(size)}${windowFits ? "" : ", off the scale"}`),
    Object.keys(SHAPES)
      .filter((shape) => marks.some((m) => m.shape === shape))
      .map((shape) => key(icon(shape), markName(shape))),
    escalated.length > 0 && key(icon("point", "escalation"), "escalated turn"),
    turns.some((turn) => turn.abandoned) && key(h("span.band"), "abandoned"),
  ];
  return h(
    "section.card.stack",
    h("div.row", h("h2", "Context size, in tokens"), legend),
    chart(attributes, draw),
    readout,
  );
}
