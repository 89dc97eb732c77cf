// The timeline. A row's content is made when it is opened, and a long run's rows come in groups.

const GROUP = 100;
const FLAT = 250;
const OFFLOADED = "This went to the stash on arrival. The next turn shows what the model got in its place.";
const RECALLED = "An earlier version stored this verdict, and kept only the start of its reason.";
const READERS = { ...ROLES, escalation: "reviewer's model" };
const EDITED = { rollback: (edit) => `rolled back to turn ${edit.to_turn}`, rewrite: () => "the context rewritten" };

const clipped = (text) => h("div.clip", text.slice(0, 300));
const labelled = (label, ...content) => h("div", h("h3", label), content);
const sizes = (edit) =>
  `${brief(edit.tokens_before)} → ${brief(edit.tokens_after)} tokens${data.thread ? " in messages" : ""}`;
const paid = (calls) =>
  calls.some(({ spend }) => spend.cost_usd !== 0) && dollars(costOf(calls.map(({ spend }) => spend)));

/** For each paid call: the request as it was sent, and the reply. */
function requests(calls, role, extra) {
  return calls.map(({ request, reply, spend }, at) => {
    const which = calls.length > 1 ? `, call ${at + 1} of ${calls.length}` : "";
    const bill = () =>
      soft(
        dotted(
          spend.model,
          `${whole(spend.input_tokens)} tokens in, ${whole(spend.cached_tokens)} of them cached`,
          `${whole(spend.output_tokens)} out`,
          dollars(spend.cost_usd),
        ),
      );
    if (request === null) return bill();
    return fold(`What the ${READERS[role] ?? role} saw${which}`, () => [
      bill(),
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

function gistOf(number) {
  const { text, calls = [] } = data.messages[number];
  const line = ({ name, args }) => h("code.clip", h("b", name), " ", Object.values(args).join(" ").slice(0, 300));
  return [text && clipped(text), calls.slice(0, 3).map(line)];
}

function reviewTitle({ event: { proposed, blocked, by }, outcome, edit }) {
  const objection = blocked ? "stopped the call" : `said ${OUTCOMES[proposed]}`;
  const title = {
    pass_through: by === "rule" ? "Allowed" : blocked ? "Pass, before the call" : "Pass",
    rewrite_context: "Rewrite",
    rollback: edit ? `Rollback to turn ${edit.to_turn}` : "Rollback",
    terminate: "Terminate",
    blocked: ["Blocked before the call", edit && EDITED[edit.type](edit)].filter(Boolean).join(", and "),
    corrected: blocked ? "Corrected before the call" : "Corrected",
    rejected: "The answer was rejected",
    asked: "Sent to a person",
    observed: proposed === "pass_through" ? "Observed only: pass" : `Observed only: it would have ${objection}`,
    not_applied: `Not applied: ${OUTCOMES[proposed] ?? proposed}`,
    failed: "The review failed",
  }[outcome];
  return by === "model" ? title : `${title}, by a ${by}`;
}

const bothVersions = ([wrong, right]) =>
  h(
    "div.sides",
    h("section.stack", h("h3", "The agent's version"), messageView(wrong, "removed")),
    h("section.stack", h("h3", "The reviewer's version"), messageView(right, "added")),
  );

/** By kind: the row's style, its mark, its gist, its figures, and what it opens to. */
const ROWS = {
  turn({ event, agent, calls, reply, results, context, offloaded = [], withdrawn }) {
    const [failures, blocked] = ["failed", "not_run"].map(
      (state) => results.filter((number) => data.messages[number][state]).length,
    );
    const tools = () =>
      !agent &&
      data.tools.length > 0 &&
      fold(`${plural(data.tools.length, "tool")} on offer`, () => block(JSON.stringify(data.tools, null, 2)));
    return {
      lead: event.turn,
      gist: gistOf(reply[0]),
      tag: [
        event.escalated && badge("escalation", "escalated"),
        event.corrected && badge("corrected", "the reviewer's version"),
        withdrawn && badge("rollback", "withdrawn"),
      ],
      facts: dotted(
        blocked > 0 && `${blocked} not run`,
        failures > 0 && `${failures} failed`,
        offloaded.length > 0 && `${offloaded.length} offloaded`,
        `${brief(event.context_tokens)} tokens`,
        paid(calls),
      ),
      body: () => [
        [...reply, ...results].map((number) => [messageView(number), offloaded.includes(number) && soft(OFFLOADED)]),
        requests(calls, event.escalated ? "escalation" : "inner", tools),
        context !== undefined &&
          !event.corrected &&
          fold("The context that it was sent", () => paged(contextOf(context), messageView)),
      ],
    };
  },
  review(entry) {
    const { event, outcome, calls, edit, versions } = entry,
      { problem, by, trigger, reason, notes, blocked, note = entry.told } = event;
    const passed = isPass(entry),
      title = reviewTitle(entry),
      told = outcome === "observed" ? "Its note, not sent" : "Note to the agent";
    const said = ["failed", "not_applied"].includes(outcome) ? (problem ?? reason) : reason;
    const restored = edit?.files_restored?.length > 0 && `${plural(edit.files_restored.length, "file")} restored`;
    return {
      style: passed ? "quiet.plain" : `loud.${outcome}`,
      lead: icon(passed ? "pass_through" : outcome),
      gist: passed
        ? clipped(reason ? `${title}: ${reason}` : title)
        : [
            h("strong.toned", title),
            h("div", said.slice(0, 400)),
            note && h("div.clip", h("b", `${told}:`), " ", note.slice(0, 300)),
            blocked?.map((call) => h("code.clip", h("b", "Not run:"), " ", call.slice(0, 300))),
          ],
      facts: dotted(restored, edit && sizes(edit), paid(calls)),
      body: () => [
        soft(trigger ? `Reviewed by a ${by} after turn ${event.turn} · trigger: ${trigger}` : RECALLED),
        versions && bothVersions(versions),
        note && labelled(told, linked(note)),
        blocked?.length > 0 && labelled("Calls that did not run", block(blocked.join("\n"))),
        problem && labelled("Problem", linked(problem)),
        (passed || said !== reason || reason.length > 400) && reason && labelled("Reason", linked(reason)),
        notes && labelled("The reviewer's notes", linked(notes)),
        requests(calls, "outer"),
        edit && editDetails(edit),
      ],
    };
  },
  edit: ({ edit }) => ({
    style: `loud.${edit.type}`,
    lead: icon(edit.type),
    gist: [
      h("strong.toned", edit.type === "rollback" ? `Rollback to turn ${edit.to_turn} ` : "Compaction "),
      soft(edit.cause),
    ],
    facts: sizes(edit),
    body: () => editDetails(edit),
  }),
  call: ({ event, calls, lost }) => ({
    style: "quiet",
    gist: [
      `${event.spend.calls > 1 ? plural(event.spend.calls, "call") : "A call"} of the ${READERS[event.role] ?? roleName(event.role)}`,
      !data.thread && (lost || ["inner", "outer", "escalation"].includes(event.role)) && ", paid for and not used",
    ],
    facts: paid(calls),
    body: () => requests(calls, event.role),
  }),
  user: ({ event }) => plainRow("loud.human", "User", event.message),
  warning: ({ event }) => plainRow("loud.warning", "Warning", event.message),
  resume: ({ event }) => plainRow("loud.blue", event.message ? "Resumed with a message" : "Resumed", event.message),
  end({ event }) {
    const [tone, title] = statusOf(event),
      words = event.fallback_reply ? `The user was told: ${event.fallback_reply}` : event.answer;
    return plainRow(tone === "plain" ? "" : `loud.${tone}`, title, words);
  },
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
  const { style = "", lead, gist, tag, facts, body } = ROWS[entry.kind](entry);
  const name = ["entry", style, entry.abandoned ? "abandoned" : "", entry.agent ? "nested" : ""].join(".");
  const tags = [
    tag,
    entry.agent && badge("plain", `sub-agent ${entry.agent}`),
    entry.abandoned && entry.kind === "turn" && badge("rollback", "abandoned"),
  ];
  return lazy(name, [h("span.number", lead), h("div.gist", gist), soft(tags, " ", facts)], body);
}

/** What a row's closed form says, a line for each part. */
function labelOf(entry) {
  const parts = rowView(entry).querySelectorAll(".gist, summary > .soft");
  const lines = [...parts].flatMap((part) => [...part.childNodes].map((child) => child.textContent));
  return [entry.kind === "turn" ? `Turn ${entry.event.turn}` : entry.kind, ...lines].join("\n");
}

const searched = (entry) => (entry.texts ??= [...textsOf(entry), ["Row", labelOf(entry)]]);

/** A row, which during a search shows the match. */
function foundView(entry) {
  const node = (entry.node = rowView(entry)),
    plain = [...node.querySelectorAll("summary :is(strong, .soft, .gist > div:not(.clip))")];
  if (sought && !plain.some((part) => holds(part.textContent)))
    node.querySelector(".gist").append(excerpt(searched(entry)));
  return marked(node);
}

const isOwnTurn = (entry) => entry.kind === "turn" && !entry.agent;
const isEventful = (entry) => !["turn", "call"].includes(entry.kind) && !isPass(entry);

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
    const node = lazy("entry.group", [h("span"), h("strong", title), soft(facts)], () => members.map(foundView));
    for (const entry of members) entry.group = node;
    return [node];
  });
}

function timeline(all) {
  const beginsRewind = (entry, next) => entry.kind === "resume" && next?.event.trigger === "steer";
  const entries = all.filter(
    (entry, at) => (entry.kind !== "stop" || entry.event.error) && !beginsRewind(entry, all[at + 1]),
  );
  const task = { kind: "user", event: { message: data.prompt } }; // it heads the page, so only a search lists it
  const list = h("div", { onfilled: ({ target }) => marked(target.lastChild) }),
    count = h("span.soft", { role: "status" });
  const search = h("input", {
    type: "search",
    placeholder: "Search the turns",
    "aria-label": "Search the turns",
    oninput: draw,
  });
  const eventful = h("input", { type: "checkbox", oninput: draw });
  remembered("search", search);
  remembered("eventful", eventful);

  function draw() {
    seek(search.value);
    const rows = sought ? [task, ...entries] : entries;
    const shown = rows.filter(
      (entry) =>
        (!eventful.checked || isEventful(entry)) && (!sought || searched(entry).some(([, text]) => holds(text))),
    );
    for (const entry of entries) entry.group = entry.node = null;
    count.textContent = shown.length < rows.length ? `${whole(shown.length)} of ${plural(rows.length, "row")}` : "";
    list.replaceChildren(...(shown.length > FLAT ? groupViews(shown) : shown.map(foundView)));
  }

  function open(entry) {
    if (search.value || eventful.checked) {
      search.value = "";
      eventful.checked = false;
      for (const control of [search, eventful]) control.dispatchEvent(new Event("input"));
    }
    entry.group?.reveal();
    entry.node.reveal().firstChild.focus({ preventScroll: true });
    entry.node.scrollIntoView();
  }

  draw();
  const controls = h("div.row", h("h2", "Timeline"), count, h("label.key", eventful, "Hide turns and passes"), search);
  return { open, node: h("section.card.stack", controls, list) };
}
