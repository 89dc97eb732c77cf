// The timeline. A row's content is made when it is opened, and a long run's rows come in groups.

const GROUP = 100;
const FLAT = 250;
const OFFLOADED = "This went to the stash on arrival. The next turn shows what the model got in its place.";
const READERS = { inner: "inner model", outer: "reviewer" };

const clipped = (text) => h("div.clip", text.slice(0, 300));
const labelled = (label, ...content) => h("div", h("h3", label), content);
const sizes = (edit) => `${brief(edit.tokens_before)} → ${brief(edit.tokens_after)} tokens`;
const paid = (calls) =>
  calls.some(({ spend }) => spend.cost_usd !== 0) && dollars(costOf(calls.map(({ spend }) => spend)));

/** For each paid call: the request as it was sent, and the reply. */
function requests(calls, role, extra) {
  return calls.map(({ request, reply, spend }, at) => {
    const which = calls.length > 1 ? `, call ${at + 1} of ${calls.length}` : "";
    return fold(`What the ${READERS[role] ?? role} saw${which}`, () => [
      soft(
        dotted(
          spend.model,
          `${whole(spend.input_tokens)} tokens in, ${whole(spend.cached_tokens)} of them cached`,
          `${whole(spend.output_tokens)} out`,
          dollars(spend.cost_usd),
        ),
      ),
      extra?.(),
      paged(contextOf(request), messageView),
      reply.length > 0 && [h("h3", "Its reply"), reply.map((number) => messageView(number))],
    ]);
  });
}

const editDetails = (edit) => [
  edit.files_restored &&
    labelled("Files restored", edit.files_restored.length ? block(edit.files_restored.join("\n")) : "None"),
  edit.files_left?.length > 0 && labelled("Files left as they were", block(edit.files_left.join("\n"))),
  beforeAndAfter(edit),
];

/** By kind: the row's style, its mark, its gist, its figures, and what it opens to. */
const ROWS = {
  turn({ event, agent, calls, reply, results, offloaded = [] }) {
    const { text, calls: made = [] } = data.messages[reply[0]];
    const failures = results.filter((number) => data.messages[number].failed).length;
    const tools = () =>
      !agent &&
      data.tools.length > 0 &&
      fold(`${plural(data.tools.length, "tool")} on offer`, () => block(JSON.stringify(data.tools, null, 2)));
    return {
      lead: event.turn,
      gist: [
        text && clipped(text),
        made
          .slice(0, 3)
          .map(({ name, args }) =>
            h("code.clip", h("b", name), " ", Object.values(args).map(argumentText).join(" ").slice(0, 300)),
          ),
      ],
      facts: dotted(
        failures > 0 && `${failures} failed`,
        offloaded.length > 0 && `${offloaded.length} offloaded`,
        `${brief(event.context_tokens)} tokens`,
        paid(calls),
      ),
      body: () => [
        [...reply, ...results].map((number) => [messageView(number), offloaded.includes(number) && soft(OFFLOADED)]),
        requests(calls, "inner", tools),
      ],
    };
  },
  review({ event, calls, edit }) {
    const { action, proposed, problem, by, trigger, reason, notes } = event,
      passed = action === "pass_through";
    const title = problem
      ? proposed
        ? `Not applied: ${ACTIONS[proposed]}`
        : "The review failed"
      : {
          pass_through: "Pass",
          rewrite_context: "Rewrite",
          rollback: edit ? `Rollback to turn ${edit.to_turn}` : "Rollback",
          terminate: "Terminate",
        }[action];
    const restored = edit?.files_restored?.length > 0 && `${plural(edit.files_restored.length, "file")} restored`;
    return {
      style: problem ? "loud.warning" : passed ? "quiet.plain" : `loud.${action}`,
      lead: icon(action),
      gist:
        passed && !problem
          ? clipped(reason ? `${title}: ${reason}` : title)
          : [h("strong.toned", title, by === "person" && ", by a person"), h("div", (problem ?? reason).slice(0, 400))],
      facts: dotted(restored, edit && sizes(edit), paid(calls)),
      body: () => [
        soft(dotted(`Reviewed by a ${by} after turn ${event.turn}`, `trigger: ${trigger}`)),
        problem && labelled("Problem", linked(problem)),
        (passed || reason.length > 400) && reason && labelled("Reason", linked(reason)),
        notes && labelled("The reviewer's notes", linked(notes)),
        requests(calls, "outer"),
        edit && editDetails(edit),
      ],
    };
  },
  edit: ({ edit }) => ({
    style: `loud.${edit.type}`,
    lead: icon("compaction"),
    gist: [h("strong.toned", "Compaction "), soft(edit.cause)],
    facts: sizes(edit),
    body: () => editDetails(edit),
  }),
  call: ({ event, calls, lost }) => ({
    style: "quiet",
    gist: `A call of the ${READERS[event.role] ?? event.role}${lost || event.role in READERS ? ", paid for and not used" : ""}`,
    facts: paid(calls),
    body: () => requests(calls, event.role),
  }),
  warning: ({ event }) => plainRow("loud.warning", "Warning", event.message),
  resume: ({ event }) => plainRow("loud.blue", event.message ? "Resumed with a message" : "Resumed", event.message),
  end: ({ event }) => plainRow("", STATUSES[event.status][1], event.answer),
  stop: ({ event }) => plainRow("loud.bad", "Error", [event.error, event.traceback].filter(Boolean).join("\n")),
  verification: ({ event }) =>
    plainRow(
      event.passed ? "loud.good" : "loud.bad",
      event.passed ? "The verifier passed" : "The verifier failed",
      event.output,
    ),
};

const plainRow = (style, title, text) => ({
  style,
  gist: [h("strong.toned", title), text && clipped(text)],
  body: () => (text ? linked(text) : soft("Nothing more was recorded.")),
});

function rowView(entry) {
  const { style = "", lead, gist, facts, body } = ROWS[entry.kind](entry);
  const name = ["entry", style, entry.abandoned ? "abandoned" : "", entry.agent ? "nested" : ""].join(".");
  const tags = [
    entry.agent && badge("plain", `sub-agent ${entry.agent}`),
    entry.abandoned && entry.kind === "turn" && badge("rollback", "abandoned"),
  ];
  return (entry.node = lazy(name, [h("span.number", lead), h("div.gist", gist), soft(tags, " ", facts)], body));
}

const isOwnTurn = (entry) => entry.kind === "turn" && !entry.agent;
const isEventful = (entry) =>
  !["turn", "call"].includes(entry.kind) && (entry.event.action !== "pass_through" || entry.event.problem);

function textOf(entry) {
  const messages = [...(entry.reply ?? []), ...(entry.results ?? [])].map((number) => data.messages[number]);
  const written = messages.flatMap(({ text, calls = [] }) => [text, ...calls.map(callText)]);
  const { reason, notes, problem, message, output, error, answer } = entry.event;
  return [...written, reason, notes, problem, message, output, error, answer].join("\n").toLowerCase();
}

function groupViews(entries) {
  const groups = [];
  for (const entry of entries) {
    const turn = entry.agent ? undefined : entry.event.turn,
      index = turn ? Math.floor((turn - 1) / GROUP) : groups.length - 1;
    (groups[Math.max(0, index, groups.length - 1)] ??= []).push(entry);
  }
  return groups.flatMap((members, index) => {
    const count = (noun, test) => members.some(test) && plural(members.filter(test).length, noun);
    const facts = dotted(
      count("review", (entry) => entry.kind === "review"),
      ["compaction", "rewrite", "rollback"].map((type) => count(type, (entry) => entry.edit?.type === type)),
    );
    const title = `Turns ${whole(index * GROUP + 1)} to ${whole(Math.min((index + 1) * GROUP, data.summary.turns))}`;
    const node = lazy("entry.group", [h("span"), h("strong", title), soft(facts)], () => members.map(rowView));
    for (const entry of members) entry.group = node;
    return [node];
  });
}

function timeline(all) {
  const beginsRewind = (entry, next) => entry.kind === "resume" && next?.event.trigger === "steer";
  const entries = all.filter(
    (entry, at) => (entry.kind !== "stop" || entry.event.error) && !beginsRewind(entry, all[at + 1]),
  );
  const list = h("div"),
    count = h("span.soft", { role: "status" });
  const search = h("input", {
    type: "search",
    placeholder: "Search the turns",
    "aria-label": "Search the turns",
    oninput: draw,
  });
  const eventful = h("input", { type: "checkbox", onchange: draw });

  function draw() {
    const words = search.value.trim().toLowerCase();
    const shown = entries.filter(
      (entry) => (!eventful.checked || isEventful(entry)) && (!words || (entry.text ??= textOf(entry)).includes(words)),
    );
    for (const entry of entries) entry.group = entry.node = null;
    count.textContent =
      shown.length < entries.length ? `${whole(shown.length)} of ${plural(entries.length, "row")}` : "";
    list.replaceChildren(...(shown.length > FLAT ? groupViews(shown) : shown.map(rowView)));
  }

  function open(entry) {
    if (search.value || eventful.checked) ((search.value = ""), (eventful.checked = false), draw());
    entry.group?.reveal();
    entry.node.reveal().firstChild.focus({ preventScroll: true });
    entry.node.scrollIntoView();
  }

  draw();
  const controls = h("div.row", h("h2", "Timeline"), count, h("label.key", eventful, "Hide turns and passes"), search);
  return { open, node: h("section.card.stack", controls, list) };
}
