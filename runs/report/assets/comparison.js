// Two runs side by side, and where the difference in their cost comes from.

const spendsOf = (run) => Object.values(run.summary.usage);
const runName = (run) => (run.condition ? `${run.task} · ${run.condition} · ${run.repeat}` : run.id);
const runLink = (run, text, attributes) =>
  h("a", { href: `./${encodeURIComponent(run.id)}/report.html`, ...attributes }, text);
const times = (ratio) => `${ratio < 9.95 ? ratio.toPrecision(2) : whole(ratio)}×`;
const roleTitle = (role) => (role.includes("/") ? `Sub-agent ${roleName(role)}` : `The ${roleName(role)}`);
const isMapping = (value) => value?.constructor === Object;

/** Each setting that differs, as [its dotted name, its value in A, its value in B]. */
function differences(a, b, name = "") {
  if (JSON.stringify(a ?? null) === JSON.stringify(b ?? null)) return [];
  if (!isMapping(a) || !isMapping(b)) return [[name, a, b]];
  return Object.keys({ ...a, ...b }).flatMap((key) => differences(a[key], b[key], name ? `${name}.${key}` : key));
}

function settingView(value) {
  const text = typeof value === "string" ? value : JSON.stringify(value ?? null, null, 1).replace(/\n\s*/g, " ");
  return text.length > 200 ? fold(`${text.slice(0, 60)}…`, () => block(text)) : h("code", text);
}

const OWN_SETTINGS = { inner: ["inner"], outer: ["outer", "review"] };

/** A role is named as the cause only if its own settings are all that differ: any other changes what it reads. */
function blame(names, role) {
  if (!names.length) return " Their settings are the same.";
  const cause = names.every((name) => OWN_SETTINGS[role]?.includes(name))
    ? ` ${roleTitle(role)} makes the largest difference.`
    : "";
  return `${cause} They differ ${names.length > 1 ? "in" : "only in"} ${names.join(", ")}.`;
}

/** What differs in one role's use of its model. */
function causes(a, b) {
  if (!a || !b) {
    const only = a ?? b;
    return `only in ${a ? "A" : "B"}, with ${plural(only.calls, "call")} of ${only.model} that read ${whole(only.input_tokens / only.calls)} tokens each`;
  }
  const measures = [
    [(s) => s.model, (x, y) => `${y} in place of ${x}`],
    [(s) => whole(s.calls), (x, y) => `${y} calls against ${x}`],
    [(s) => brief(s.input_tokens / s.calls), (x, y) => `${y} input tokens per call against ${x}`],
    [(s) => percent(s.cached_tokens / (s.input_tokens || 1)), (x, y) => `${y} of input cached against ${x}`],
    [(s) => brief(s.output_tokens), (x, y) => `${y} tokens written against ${x}`],
  ];
  return (
    measures
      .filter(([of]) => of(a) !== of(b))
      .map(([of, say]) => say(of(a), of(b)))
      .join(", ") || "the same use"
  );
}

function contextCurves(a, b) {
  const draw = (width) => {
    const up = { ticks: ticks(most([...a.context_tokens, ...b.context_tokens]), 4, 1), text: brief };
    const { x, y, svg } = plot(
      width,
      200,
      turnAxis(1, most([a, b].map((run) => run.context_tokens.length)), width),
      up,
    );
    for (const [{ context_tokens: sizes }, kind] of [
      [a, "blue"],
      [b, "orange.dashed"],
    ]) {
      const points = sizes.map((size, at) => [x(at + 1), y(size)]);
      if (points.length)
        svg.append(h(`path.curve.${kind}`, { d: through(points) }), mark("pass_through", ...points.at(-1), kind));
    }
    return svg;
  };
  return [
    h(
      "div.row",
      h("h3", "Context size, in tokens"),
      key(stroke("blue"), runLink(a, "Run A")),
      key(stroke("orange.dashed"), runLink(b, "Run B")),
    ),
    chart({ role: "img", "aria-label": "Context size by turn, for both runs" }, draw),
  ];
}

function explanation(a, b) {
  const costs = [a, b].map((run) => costOf(spendsOf(run)));
  const priced = costs.every((cost) => cost !== null) && costs.some(Boolean);
  const measure = (spends) => (priced ? costOf(spends) : tokensOf(spends));
  const amount = (value) => (priced ? dollars(value) : plural(value, "token"));
  const differing = differences(a.settings, b.settings),
    names = [...new Set(differing.map(([name]) => name.split(".")[0]))];
  const setAlike = (role) => names.length > 0 && OWN_SETTINGS[role]?.every((name) => !names.includes(name));
  const [first, second] = [a, b].map((run) => measure(spendsOf(run)));
  const roles = Object.keys({ ...a.summary.usage, ...b.summary.usage })
    .map((role) => {
      const spends = [a, b].map((run) => run.summary.usage[role]),
        values = spends.map((spend) => measure(spend ? [spend] : []));
      return { role, spends, values, change: values[1] - values[0] };
    })
    .sort((x, y) => Math.abs(y.change) - Math.abs(x.change));
  const verb = priced ? "cost" : "used";
  const headline =
    first === second
      ? `Both runs ${verb} ${amount(first)}.`
      : `B ${verb} ${amount(Math.abs(second - first))} ${second > first ? "more" : "less"} than A${first && second ? `, ${times(second / first)} as much` : ""}.`;
  const rows = roles.map(({ role, spends, values, change }) => [
    [roleTitle(role), h("span.soft.cause", causes(...spends), setAlike(role) && "; its own settings are the same")],
    ...values.map(amount),
    h("strong", change > 0 && "+", signed(change, amount)),
  ]);
  return [
    h("p", h("strong", headline), blame(names, first !== second && roles[0].role)),
    differing.length > 0 &&
      table(
        "The settings that differ",
        ["Setting", "A", "B"],
        differing.map(([name, ...values]) => [name, ...values.map(settingView)]),
        "settings",
      ),
    table("The difference by role", ["B against A", "A", "B", "Difference"], rows),
    contextCurves(a, b),
  ];
}

function comparison(trials, name) {
  const runs = trials.filter((run) => run.summary && spendsOf(run).length);
  if (runs.length < 2) return null;
  const paidFor = runs.filter((run) => costOf(spendsOf(run))),
    priced = paidFor.length > 1;
  const size = (run) => (priced ? costOf : tokensOf)(spendsOf(run));
  const bySize = (priced ? paidFor : runs).toSorted((x, y) => size(x) - size(y)),
    dearest = bySize.at(-1);
  const cheapest = bySize.find((run) => run !== dearest && run.summary.task === dearest.summary.task) ?? bySize[0];
  const body = h("div.stack", { "aria-live": "polite" });
  const chosen = (choice) => runs.find((run) => run.id === choice.value);
  const draw = () =>
    body.replaceChildren(
      ...explanation(...choices.map(chosen))
        .flat()
        .filter(Boolean),
    );
  const choices = [cheapest, dearest].map((first, side) => {
    const choice = h(
      "select",
      { onchange: draw, "aria-label": `Run ${"AB"[side]}` },
      runs.map((run) => h("option", { value: run.id }, runName(run))),
    );
    choice.value = first.id;
    return remembered(`${name}: run ${side}`, choice);
  });
  draw();
  return card(
    "Why one run cost more",
    h(
      "div.row",
      choices.map((choice, side) => h("label.choice", h("strong", "AB"[side]), choice)),
    ),
    body,
  );
}
