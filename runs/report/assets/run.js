// The page of one run, or of a stored thread.

const { summary, entries, thread } = data;
const spends = Object.values(summary.usage),
  total = costOf(spends);
const share = (spend) => (total ? spend.cost_usd / total : tokensOf([spend]) / (tokensOf(spends) || 1));

function heading() {
  const { task, id, labels, status, verified, scripted, error } = summary,
    prompt = data.prompt.trim();
  const cut = prompt.length > 450;
  return h(
    "header.stack",
    h(
      "p.eyebrow",
      data.back && [h("a", { href: `../${encodeURIComponent(data.back)}` }, "← All runs"), " · "],
      dotted("Context sculpting", thread ? `thread, last saved ${moment(thread.time)}` : `run ${id}`),
    ),
    h(
      "div.row",
      h("h1", thread ? `Thread ${thread.id}` : (task ?? "Prompt")),
      verifiedBadge(verified),
      verified && summary.tests_changed.length > 0 && badge("warning", "Tests or their configuration changed"),
      statusBadge(summary),
      unsupervisedBadge(summary),
      labels.condition && badge("blue", `${labels.condition}, repeat ${labels.repeat}`),
    ),
    h("p.prompt", cut ? `${prompt.slice(0, 300).replace(/\s+\S*$/, " ")}…` : prompt),
    cut && fold("The whole prompt", () => block(prompt)),
    scripted && notice("blue", SCRIPTED),
    summary.unsupervised &&
      notice(
        "bad",
        `Not supervised: ${plural(summary.other_reviews.failed, "review")} failed, so some of the work had no review.`,
      ),
    error && notice("bad", error),
    endingOf(summary) in WHY_STOPPED && notice("bad", WHY_STOPPED[endingOf(summary)]),
    status === "interrupted" && notice("warning", "The run did not come to an end. This is what is saved so far."),
    status !== "interrupted" && entries.findLast(({ kind }) => kind === "stop").event.questions?.map(waitsFor),
    thread && notice("plain", NOT_HELD),
    thread?.namespaces.length > 0 && notice("plain", subgraphs(thread.namespaces)),
  );
}

const NOT_HELD =
  "This is drawn from the thread's checkpoints. They do not hold the system prompt, injected text, the tools on offer, " +
  "the settings, what the reviewer saw, warnings, sub-agents' turns or changes to files. " +
  "All that was done to the context between two turns shows as one edit. " +
  "Its sizes leave out the system prompt and tools, as does a turn's where the provider reported none.";

const AWAITED = { verdict: "a person's verdict", approval: "a person to approve the reviewer's edit" };

/** Shows the value of an interrupt. It may be a tool's or the host's own, of any shape. Ours have a `problem`. */
function waitsFor(asked) {
  const text = JSON.stringify(asked, null, 2),
    names = Array.isArray(asked?.calls) && asked.calls.map((call) => call?.name).join(", "),
    awaited = (asked?.problem !== undefined && AWAITED[asked.type]) || "an answer";
  const what = `The ${thread ? "thread" : "run"} is paused. It waits for ${awaited}${names ? ` on ${names}` : ""}.`;
  const question = fold("What it asks", () => block(text));
  return [notice("warning", what, typeof asked?.question === "string" && ` ${asked.question}`), text.length < 600 ? question.reveal() : question];
}

function subgraphs([own, ...others]) {
  const more = ` The thread has ${plural(others.length, "other")}, which --namespace picks: ${others.slice(0, 10).join(", ")}`;
  return `This is the subgraph ${own}.${others.length ? more : ""}`;
}

function saving() {
  const { tokens, cost_usd: money } = summary.estimated_saving;
  if (!tokens && !money) return null;
  const amounts = [
    [tokens, plural(Math.abs(tokens), "token")],
    [money, dollars(Math.abs(money))],
  ];
  const [saved, added] = [1, -1].map((sign) =>
    amounts
      .filter(([n]) => n * sign > 0)
      .map(([, text]) => text)
      .join(" and "),
  );
  const overflows = entries.filter(isOwnTurn).some(({ event, unmanaged }) => event.window && unmanaged > event.window);
  return h(
    "p.soft",
    `Context management saved ${saved ? `about ${saved}` : "nothing"}. `,
    added && `Its tools, its summaries and lost cache added about ${added}. `,
    "The estimate assumes the same turns, and leaves the reviewer out. ",
    overflows && "Unmanaged, the context would have outgrown the window.",
  );
}

function savingFigure({ tokens, cost_usd: money }) {
  if (tokens <= 0 && money <= 0) return ["none"];
  if (money > 0) return [dollars(money), `${signed(tokens, brief)} tokens`];
  return [brief(tokens), dotted("tokens", money === null && dollars(null), money < 0 && `at ${dollars(-money)} more`)];
}

const NOT_COMPARED = "Large files, and those in .gitignore, are not compared.";

function changes() {
  const { diffs = [] } = data,
    files = summary.files_changed;
  if (!files.length)
    return (
      summary.workspace &&
      summary.status !== "interrupted" &&
      card("Net diff", soft("No file changed."))
    );
  const counts = ({ added, removed }) => [
    h("span.toned.added", `+${whole(added)}`),
    " ",
    h("span.toned.removed", `−${whole(removed)}`),
  ];
  const view = (diff) => {
    const node = fold([h("code", diff.file), " ", counts(diff)], () => [
      diffView(diff.text),
      diff.cut && soft("The rest is in changes.patch."),
    ]);
    return diffs.length <= 3 && diff.text.length < 5000 ? node.reveal() : node;
  };
  return card(
    "Net diff",
    soft(`${plural(files.length, "file")} changed, from the start of the run to its last stop. ${NOT_COMPARED}`),
    diffs.length > 0 && paged(diffs, view),
    files.length > diffs.length && block(files.slice(diffs.length).join("\n")),
  );
}

function figures() {
  const unpriced = total === null;
  const turnsThat = (word, test) => {
    const count = entries.filter(isOwnTurn).filter(test).length;
    return count > 0 && `${whole(count)}\u00a0${word}`;
  };
  const unusual = dotted(
    turnsThat("abandoned", (turn) => turn.abandoned),
    turnsThat("escalated", (turn) => turn.event.escalated),
  );
  const objections = entries.filter((entry) => entry.outcome === "observed" && !isPass(entry)).length;
  const size = entries.findLast(isOwnTurn)?.event.window;
  const cost = summary.cost_usd
    ? `${unpriced ? "over " : ""}${dollars(summary.cost_usd)}`
    : unpriced
      ? "unknown"
      : "$0";
  const figure = (label, value, detail) => h("div", h("dt", label), h("dd", h("strong", value), soft(detail)));
  return h(
    "section.card.stack",
    h(
      "dl.figures",
      figure("Turns", whole(summary.turns), unusual),
      figure("Cost", cost, dotted(plural(tokensOf(spends), "token"), unpriced && "a price is unknown")),
      figure("Estimated saving", ...savingFigure(summary.estimated_saving)),
      figure(
        "Peak context",
        brief(summary.peak_context_tokens),
        size > 0 && `${percent(summary.peak_context_tokens / size)} of the window`,
      ),
      figure(
        "Reviews",
        whole(sum(Object.values(reviewsOf(summary)))),
        dotted(reviewCounts(summary), objections > 0 && `${whole(objections)}\u00a0objected`) || (data.settings.outer === null && "no reviewer"),
      ),
      figure("Compactions", whole(summary.compactions), `${whole(Object.keys(data.stash).length)} in the stash`),
      !thread && figure("Time", duration(summary.seconds)),
    ),
    spendBar(),
    saving(),
  );
}

function spendBar() {
  const roles = Object.entries(summary.usage);
  const part = ([role, spend]) => {
    const node = h(`div.${roleTone(role)}`);
    node.style.flex = `${100 * share(spend)} 0 2px`;
    return node;
  };
  const label = ([role, spend]) =>
    key(
      icon("point", roleTone(role)),
      `${spend.model} (${roleName(role)}) ${total ? dollars(spend.cost_usd) : `${brief(tokensOf([spend]))} tokens`}`,
    );
  return roles.length > 1 && h("div.row", h("div.split", roles.map(part)), roles.map(label));
}

function spending() {
  const rows = Object.entries(summary.usage).map(([role, spend]) => [
    [spend.model, soft(roleName(role))],
    dollars(spend.cost_usd),
    [percent(share(spend)), bar(share(spend), roleTone(role))],
    ...[spend.calls, spend.input_tokens, spend.cached_tokens, spend.output_tokens].map(whole),
  ]);
  const head = [
    "Model",
    "Cost",
    total ? "Share of cost" : "Share of tokens",
    "Calls",
    "Tokens in",
    "Of them cached",
    "Tokens out",
  ];
  return rows.length > 0 && card("Spend by model", table("Spend by model", head, rows));
}

function record() {
  const references = Object.keys(data.stash);
  if (thread && !references.length) return null;
  return card(
    "Record",
    references.length > 0 &&
      fold(`The stash: ${plural(references.length, "item")}`, () =>
        paged(references, (reference) =>
          h("div", h("code", referenceButton(reference)), " ", soft(data.stash[reference].label)),
        ),
      ),
    !thread && fold("Settings", () => block(JSON.stringify(data.settings, null, 2))),
    soft(dotted(Object.entries(data.versions).map((pair) => pair.join(" ")))),
  );
}

const turns = timeline(entries);
document
  .querySelector("main")
  .replaceWith(
    h(
      "main.stack",
      heading(),
      figures(),
      contextChart(entries, turns.open),
      changes(),
      turns.node,
      spending(),
      record(),
    ),
  );
