// The page of an experiment, or of a folder of runs.

const TONES = ["blue", "rewrite", "orange", "compaction", "good", "bad", "plain"];
const STATES = { not_started: "Not started", cut_short: "Cut short", error: "Error", steered: "Steered by hand" };
const NONE = "–";

const writtenAt = () =>
  h(
    "p.soft",
    "Written ",
    h("time", { datetime: data.written }, moment(data.written)),
    ". To add later work, run sculpt report on this folder.",
  );
const orNone = (value, text) => (value === null ? NONE : text(value));
const points = (share) => `${share < -0.005 ? "−" : share >= 0.005 ? "+" : ""}${Math.abs(Math.round(100 * share))}`;
const isFree = (figures) => figures.finished > 0 && !figures.cost_usd;

function unsupervisedNotice(runs) {
  const count = runs.filter((run) => run.summary?.unsupervised).length;
  return count > 0 && notice("bad", `Not supervised: ${plural(count, "run")} went on while reviews failed.`);
}

function costChart(name, conditions, toRuns) {
  const ran = conditions.filter((figures) => figures.finished);
  if (!ran.length) return null;
  const units = {
    dollars: {
      of: (f) => f.cost_per_run,
      text: (v) => `$${v % 1 && +v.toFixed(2) === v ? v.toFixed(2) : v}`,
      exact: dollars,
      label: "Cost of a run",
    },
    tokens: { of: (f) => f.tokens_per_run, text: brief, exact: (v) => plural(v, "token"), label: "Tokens in a run" },
  };
  const draw = (unit) => (width) => {
    const marks = ticks(most(ran.map(unit.of)) * 1.05, width / 130);
    const across = { from: 0, to: marks.at(-1), ticks: marks, text: unit.text, label: unit.label };
    const { x, y, svg, bottom } = plot(width, 290, across, { ticks: [0, 0.25, 0.5, 0.75, 1], text: percent });
    const names = ran.map((f) => ({ x: x(unit.of(f)) - 6, y: y(f.pass_rate) + 4, room: 12 })); // labels keep off the points too
    const dots = ran
      .toSorted((a, b) => unit.of(a) - unit.of(b))
      .map((figures) => {
        const tone = TONES[conditions.indexOf(figures) % TONES.length],
          [low, high] = figures.pass_interval;
        const px = x(unit.of(figures)),
          py = y(figures.pass_rate),
          room = figures.condition.length * 8;
        const name = { x: px + 12 + room < width ? px + 12 : Math.max(0, px - 12 - room), y: py + 4, room };
        const clashes = (other) =>
          Math.abs(other.y - name.y) < 16 && other.x < name.x + room && name.x < other.x + other.room;
        while (names.some(clashes)) name.y += py < bottom / 2 ? 17 : -17;
        names.push(name);
        const label = `${figures.condition}: ${figures.passed} of ${figures.finished} passed, ${unit.exact(unit.of(figures))} a run`;
        const go = () => toRuns(figures.condition),
          flipped = name.x < px && name.x > 0;
        svg.append(h(`path.whisker.${tone}`, { d: `M${px - 4} ${y(low)}h8m-4 0V${y(high)}m-4 0h8`, fill: "none" }));
        return h(
          "g.dot",
          {
            tabindex: 0,
            role: "link",
            "aria-label": label,
            onclick: go,
            onkeydown: (e) => e.key === "Enter" && (e.preventDefault(), go()),
          },
          mark("point", px, py, tone),
          h(
            `text.name.toned.${tone}`,
            { x: name.x + flipped * room, y: name.y, "text-anchor": flipped ? "end" : "start" },
            figures.condition,
          ),
        );
      });
    svg.append(...dots);
    return svg;
  };
  const offered =
    ran.some((f) => f.cost_usd === null) || ran.every(isFree)
      ? ["tokens"]
      : ran.some(isFree)
        ? ["tokens", "dollars"]
        : ["dollars", "tokens"];
  const holder = h("div"),
    show = (unit) => holder.replaceChildren(chart({}, draw(units[unit])));
  const choice = h(
    "select",
    { "aria-label": "Unit of cost", onchange: (event) => show(event.target.value) },
    offered.map((unit) => h("option", unit)),
  );
  show(remembered(`${name}: unit`, choice).value);
  return h(
    "section.card.stack",
    h("div.row", h("h2", "Cost against pass rate"), offered.length > 1 ? choice : soft("in tokens")),
    holder,
    soft("Up and to the left is better. Bars are 95% intervals. A point leads to its runs."),
  );
}

/** A column for each condition, so that a figure is compared along its row. */
function conditionTable(conditions, toRuns) {
  const money = (f, key) => (!f.finished ? NONE : f.cost_usd === null ? dollars(null) : orNone(f[key], dollars));
  const passes = (f) => [
    h("strong", `${f.passed} of ${f.finished}`),
    soft(`${percent(f.pass_rate)} (${f.pass_interval.map(percent).join(" to ")})`),
  ];
  const paired = ({ difference, interval, by_task }) => {
    const changes = Object.values(by_task),
      count = (sign) => changes.filter((change) => Math.sign(change) === sign).length;
    return [
      `${points(difference)} points`,
      soft(interval.map(points).join(" to ")),
      soft(`tasks: ${count(1)} up, ${count(-1)} down`),
    ];
  };
  const lines = (items) => (items.length ? items.map((item) => h("div", item)) : NONE);
  const counted = (counts) =>
    lines(
      Object.entries(counts)
        .filter(([, n]) => n)
        .map(([name, n]) => `${n} ${name}`),
    );
  const models = [...new Set(conditions.flatMap((f) => Object.keys(f.cost_by_model)))];
  const rows = [
    ["Verified passes", (f) => (f.finished ? passes(f) : NONE)],
    [["Against inner_only", soft("paired by task")], (f) => orNone(f.paired, paired)],
    [
      "Cost of a run",
      (f) => [
        h("strong", money(f, "cost_per_run")),
        f.paired && f.cost_multiple !== null && soft(`${times(f.cost_multiple)} inner_only`),
      ],
    ],
    ["Cost per solved task", (f) => money(f, "cost_per_solved")],
    ...models.map((model) => [
      [`Spent on ${model}`, soft("in all runs")],
      (f) => (model in f.cost_by_model ? dollars(f.cost_by_model[model]) : NONE),
    ]),
    [
      "Tokens in a run",
      (f) => [
        orNone(f.tokens_per_run, whole),
        f.paired && f.token_multiple !== null && soft(`${times(f.token_multiple)} inner_only`),
      ],
    ],
    conditions.some(isFree) && ["Tokens per solved task", (f) => orNone(f.tokens_per_solved, whole)],
    ["Turns in a run", (f) => orNone(f.turns_per_run, (n) => n.toFixed(1))],
    ["Time of a run", (f) => orNone(f.seconds_per_run, duration)],
    ["Peak context", (f) => orNone(f.peak_context_tokens, whole)],
    ["Verdicts", (f) => lines(reviewCounts(f))],
    conditions.some((f) => f.unsupervised) && ["Runs not supervised", (f) => f.unsupervised],
    [
      "The reviewer's claims",
      (f) => [
        counted({ success: f.claimed_success, failure: f.claimed_failure }),
        f.wrong_claims > 0 && soft(`${f.wrong_claims} wrong`),
      ],
    ],
    ["Limits hit", (f) => counted(f.limits)],
    [["Infrastructure errors", soft("not counted above")], (f) => f.errors],
    conditions.some((f) => f.unfinished) && [["Unfinished", soft("not counted above")], (f) => f.unfinished],
  ];
  const head = conditions.map(({ condition }, at) => [
    icon("point", TONES[at % TONES.length]),
    " ",
    h("button.reference", { onclick: () => toRuns(condition) }, condition),
  ]);
  const body = rows.filter(Boolean).map(([label, cell]) => [label, ...conditions.map(cell)]);
  return card("Conditions", table("Conditions", ["Figure", ...head], body, "conditions"));
}

function runSize(run) {
  const cost = costOf(spendsOf(run));
  return cost ? dollars(cost) : `${brief(tokensOf(spendsOf(run)))} tokens`;
}

function runChip(run) {
  const passed = run.summary?.verified,
    finished = run.state === "finished",
    stopped = run.state !== "steered" && run.summary?.status in WHY_STOPPED && statusOf(run.summary)[1];
  const text = finished
    ? dotted(`${passed ? "✓" : "✗"} ${runSize(run)}`, run.limit ?? stopped, run.summary.unsupervised && "not supervised")
    : stopped || STATES[run.state];
  const label = `${runName(run)}: ${finished ? `${passed ? "passed" : "failed"}, ${runSize(run)}` : text}`;
  const chip = badge(finished ? (passed ? "good" : "bad") : run.state === "error" ? "warning" : "plain", text);
  return run.summary ? runLink(run, chip, { class: "chip", title: label, "aria-label": label }) : chip;
}

function experimentView({ name, conditions, runs, spent_usd, max_cost_usd, settings, versions }) {
  const tasks = [...new Set(runs.map((run) => run.task))],
    errors = runs.filter((run) => run.state === "error");
  const cell = (task, { condition, paired }) => [
    h("div.row.chips", runs.filter((run) => run.task === task && run.condition === condition).map(runChip)),
    paired?.by_task[task] ? soft(`${points(paired.by_task[task])} points`) : null,
  ];
  const matrix = table(
    "Runs",
    ["Task", ...conditions.map((f) => f.condition)],
    tasks.map((task) => [task, ...conditions.map((f) => cell(task, f))]),
  );
  const toRuns = (condition) =>
    matrix
      .querySelector(`tbody td:nth-child(${conditions.findIndex((f) => f.condition === condition) + 2}) a`)
      ?.focus();
  const open = runs.filter((run) => run.state !== "finished").length;
  const unpriced = runs.some((run) => run.summary && costOf(spendsOf(run)) === null);
  const spent = unpriced
    ? spent_usd
      ? `${dollars(spent_usd)} spent, and more at an unknown price`
      : "price unknown"
    : `${dollars(spent_usd)} spent`;
  const unclear = conditions.filter(({ paired }) => paired && paired.interval[0] <= 0 && paired.interval[1] >= 0);
  const which = conditions.some((f) => f.paired && !unclear.includes(f))
    ? ` for ${unclear.map((f) => f.condition).join(", ")}`
    : "";
  return h(
    "article.stack",
    h(
      "header.stack",
      h("p.eyebrow", "Context sculpting · experiment"),
      h("h1", name),
      h(
        "p.prompt",
        dotted(
          `${plural(tasks.length, "task")} × ${plural(conditions.length, "condition")} × ${plural(most(runs.map((run) => run.repeat)), "repeat")}`,
          spent,
          max_cost_usd !== null && `cap $${max_cost_usd}`,
        ),
      ),
      writtenAt(),
      unsupervisedNotice(runs),
      open > 0 &&
        notice(
          "warning",
          `${open} of ${plural(runs.length, "run")} did not finish, and the figures leave them out. The table of runs says why.`,
        ),
      unclear.length > 0 &&
        notice(
          "plain",
          `These runs do not show a difference from inner_only in pass rate${which}: the 95% interval includes zero. More tasks narrow it.`,
        ),
    ),
    costChart(name, conditions, toRuns),
    conditionTable(conditions, toRuns),
    card(
      "Runs",
      matrix,
      soft("Each run with its verifier's result and its cost. Points are a task's pass rate less that of inner_only."),
      errors.length > 0 &&
        fold(plural(errors.length, "error"), () =>
          errors.map((run) => notice("warning", `${runName(run)}: ${run.error ?? WHY_STOPPED[endingOf(run.summary)]}`)),
        ),
    ),
    comparison(runs, name),
    card(
      "Record",
      Object.entries(settings).map(([condition, own]) =>
        fold(`Settings of ${condition}`, () => block(JSON.stringify(own, null, 2))),
      ),
      soft(dotted(Object.entries(versions).map(([name, all]) => `${name} ${all.join(" and ")}`))),
    ),
  );
}

function otherRuns(runs) {
  const row = (run) => {
    if (!run.summary) return [run.id, [badge("bad", "Unreadable"), h("div.cause", run.error)], ...Array(5).fill(NONE)];
    const { verified, scripted, turns, estimated_saving: saved, peak_context_tokens } = run.summary;
    return [
      [runLink(run, run.id), scripted && soft("scripted")],
      [verifiedBadge(verified), " ", statusBadge(run.summary), " ", unsupervisedBadge(run.summary)],
      whole(turns),
      dollars(costOf(spendsOf(run))),
      saved
        ? [
            saved.cost_usd === null ? dollars(null) : signed(saved.cost_usd, dollars),
            soft(`${signed(saved.tokens, brief)} tokens`),
          ]
        : NONE,
      whole(peak_context_tokens),
      dotted(reviewCounts(run.summary)) || NONE,
    ];
  };
  return h(
    "article.stack",
    h(
      "header.stack",
      h("p.eyebrow", "Context sculpting"),
      h("h1", data.experiments.length ? "Other runs" : "Runs"),
      writtenAt(),
      unsupervisedNotice(runs),
      runs.some((run) => run.summary?.scripted) &&
        notice(
          "blue",
          "Scripted runs show the machinery at work, and say nothing of a real model's judgement or cost.",
        ),
    ),
    card(
      plural(runs.length, "run"),
      table(
        "Other runs",
        ["Run", "Result", "Turns", "Cost", "Saving", "Peak context", "Verdicts"],
        runs.map(row),
        "runs",
      ),
      soft("The saving is that of context management. It is an estimate, and assumes the same turns."),
    ),
    comparison(runs, ""),
  );
}

document
  .querySelector("main")
  .replaceWith(h("main", data.experiments.map(experimentView), data.others.length > 0 && otherRuns(data.others)));
