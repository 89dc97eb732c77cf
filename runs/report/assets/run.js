// The page of one run.

const { summary, entries } = data;
const spends = Object.values(summary.usage),
  total = costOf(spends);
const share = (spend) => (total ? spend.cost_usd / total : tokensOf([spend]) / (tokensOf(spends) || 1));

function heading() {
  const { task, id, labels, status, verified, scripted, error } = summary,
    prompt = data.prompt.trim();
  const cut = prompt.length > 450;
  return h(
    "header.stack",
    h("p.eyebrow", dotted("Context sculpting", `run ${id}`)),
    h(
      "div.row",
      h("h1", task ?? "Prompt"),
      verifiedBadge(verified),
      statusBadge(status),
      labels.condition && badge("blue", `${labels.condition}, repeat ${labels.repeat}`),
    ),
    h("p.prompt", cut ? `${prompt.slice(0, 300).replace(/\s+\S*$/, " ")}…` : prompt),
    cut && fold("The whole prompt", () => block(prompt)),
    scripted && notice("blue", SCRIPTED),
    error && notice("bad", error),
    status === "interrupted" && notice("warning", "The run did not come to an end. This is what its log holds so far."),
  );
}

function figures() {
  const unpriced = total === null;
  const abandoned = entries.filter((entry) => isOwnTurn(entry) && entry.abandoned).length;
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
      figure("Turns", whole(summary.turns), abandoned > 0 && `${whole(abandoned)} abandoned`),
      figure("Cost", cost, dotted(plural(tokensOf(spends), "token"), unpriced && "a price is unknown")),
      figure(
        "Peak context",
        brief(summary.peak_context_tokens),
        size && `${percent(summary.peak_context_tokens / size)} of the window`,
      ),
      figure("Reviews", whole(sum(Object.values(summary.verdicts))), verdictCounts(summary.verdicts)),
      figure("Compactions", whole(summary.compactions), `${whole(Object.keys(data.stash).length)} in the stash`),
      figure("Time", duration(summary.seconds)),
    ),
    spendBar(),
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
      `${spend.model} (${role}) ${total ? dollars(spend.cost_usd) : `${brief(tokensOf([spend]))} tokens`}`,
    );
  return roles.length > 1 && h("div.row", h("div.split", roles.map(part)), roles.map(label));
}

function spending() {
  const rows = Object.entries(summary.usage).map(([role, spend]) => [
    [spend.model, soft(role)],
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
  const references = Object.keys(data.stash),
    files = summary.files_changed;
  return card(
    "Record",
    files.length > 0 && fold(`${plural(files.length, "file")} changed`, () => block(files.join("\n"))),
    references.length > 0 &&
      fold(`The stash: ${plural(references.length, "item")}`, () =>
        paged(references, (reference) =>
          h("div", h("code", referenceButton(reference)), " ", soft(data.stash[reference].label)),
        ),
      ),
    fold("Settings", () => block(JSON.stringify(data.settings, null, 2))),
    soft(dotted(Object.entries(data.versions).map((pair) => pair.join(" ")))),
  );
}

const turns = timeline(entries);
document
  .querySelector("main")
  .replaceWith(
    h("main.stack", heading(), figures(), contextChart(entries, turns.open), turns.node, spending(), record()),
  );
