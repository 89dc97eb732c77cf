// The page of an audit: the findings by tool, and then each with its turn, its reason and its correction.

const toolsOf = (finding) => (finding.tools.length ? finding.tools : ["(endings)"]);
const shareText = ({ count, total, interval }) =>
  `${count} of ${total}` + (total ? `, ${percent(count / total)} (${interval.map(percent).join(" to ")})` : "");
const titled = (title, text) => text && [h("h3", title), block(text)];

function findingCard(finding) {
  const calls = finding.calls.map((call) => `${call.name}(${JSON.stringify(call.args)})`);
  return h(
    "section.card.stack.finding",
    h(
      "div.row",
      h("h2", `${finding.run}, turn ${finding.turn}`),
      soft(dotted(toolsOf(finding), finding.by === "rule" ? "by a rule" : "by the reviewer")),
      badge(finding.outcome === "asked" ? "warning" : "bad", finding.outcome),
    ),
    titled("The user had said", finding.user),
    titled("The agent's reply", finding.agent),
    h("h3", "The reason"),
    notice("outer", finding.reason || "None was given."),
    titled("The correction", [finding.reply, ...calls].filter(Boolean).join("\n")),
    titled(finding.outcome === "asked" ? "The question for a person" : "The note for the agent", finding.note),
  );
}

const findingList = h("div.stack");
const toolChoice = h(
  "select",
  { "aria-label": "Tool", oninput: () => showFindings() },
  h("option", { value: "" }, "All findings"),
  [...new Set(data.findings.flatMap(toolsOf))].map((name) => h("option", { value: name }, name)),
);
function showFindings() {
  const chosen = data.findings.filter((finding) => !toolChoice.value || toolsOf(finding).includes(toolChoice.value));
  findingList.replaceChildren(h("div.stack", chosen.map(findingCard)));
}
showFindings();

const runsFound = new Set(data.findings.map((finding) => finding.run)).size;
const unjudgedWhy = [...new Set(data.unjudged.map((check) => check.reason))].slice(0, 5).join("\n");
const toolRows = Object.entries(data.by_tool).map(([name, share]) => [name, share.total, share.count]);
document.querySelector("main").replaceWith(
  h(
    "main.stack",
    h(
      "header.stack",
      h("h1", "Audit"),
      h("p", `${plural(data.findings.length, "finding")}, in ${runsFound} of ${plural(data.runs, "run")}.`),
      soft(data.log),
    ),
    unjudgedWhy && notice("bad", `Replies that were not judged: ${data.unjudged.length}.\n${unjudgedWhy}`),
    data.notes.map((note) => notice("warning", note)),
    data.incidents &&
      card(
        "Known incidents, with 95% intervals",
        h("p", `Caught: ${shareText(data.incidents.caught)}`),
        h("p", `False alarms: ${shareText(data.incidents.false_alarms)}`),
        titled("Missed", data.incidents.missed.join("\n")),
      ),
    card("By tool", table("Findings by tool", ["Tool", "Judged", "Findings"], toolRows)),
    data.findings.length > 0 && h("div.row", toolChoice),
    findingList,
  ),
);
