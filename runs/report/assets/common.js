// What both pages use. Data reaches the page only as text nodes, so nothing in it can become markup.

const data = JSON.parse(document.getElementById("data").textContent);

/** An element from "tag.class.class", optional attributes, and children. Empty children are left out. */
function h(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const drawn = ["svg", "g", "path", "line", "rect", "text"].includes(tag);
  const node = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    for (const [key, value] of Object.entries(children.shift())) {
      if (key.startsWith("on")) node.addEventListener(key.slice(2), value);
      else node.setAttribute(key, value);
    }
  }
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

/** A <details> whose content is made when it is first opened. */
function lazy(name, summary, content) {
  const node = h(`details.${name}`, h("summary", summary));
  const fill = () => {
    if (node.children.length > 1) return;
    node.append(h("div.stack", content()));
    node.dispatchEvent(new Event("filled", { bubbles: true }));
  };
  node.addEventListener("toggle", fill);
  node.reveal = () => ((node.open = true), fill(), node);
  return node;
}

/** A control whose value outlives Back and a reload. The browser would restore it without telling the page. */
function remembered(name, control) {
  const property = control.type === "checkbox" ? "checked" : "value",
    kept = history.state?.[name];
  control.setAttribute("autocomplete", "off");
  if (kept !== undefined && (!control.options || [...control.options].some((option) => option.value === kept)))
    control[property] = kept;
  control.addEventListener("input", () => history.replaceState({ ...history.state, [name]: control[property] }, ""));
  return control;
}

const fold = (label, content) => lazy("fold", label, content);
const badge = (tone, text) => h(`span.badge.${tone}`, text);
const notice = (tone, ...text) => h(`p.notice.${tone}`, text);
const soft = (...text) => h("span.soft", text);
const card = (title, ...content) => h("section.card.stack", h("h2", title), content);
const block = (text) => h("pre", { tabindex: 0 }, text);

function table(label, head, rows, kind = "") {
  // On a narrow screen each cell has its column's name above it.
  const names = head.map((cell) =>
    h(
      "span",
      [cell].flat().map((part) => part.textContent ?? part),
    ).textContent.trim(),
  );
  const row = ([first, ...rest]) =>
    h(
      "tr",
      h("th", { scope: "row" }, first),
      rest.map((cell, at) => h("td", { "data-column": names[at + 1] }, cell)),
    );
  const top = h(
    "thead",
    h(
      "tr",
      head.map((cell) => h("th", { scope: "col" }, cell)),
    ),
  );
  const region = { tabindex: 0, role: "region", "aria-label": label };
  return h("div.scroll", region, h(`table.${kind}`, top, h("tbody", rows.map(row))));
}

function bar(share, tone) {
  const filled = h(`div.${tone}`);
  filled.style.width = `${100 * share}%`;
  return h("div.bar", filled);
}

const sum = (items, value = (item) => item) => items.reduce((total, item) => total + value(item), 0);
const most = (numbers) => numbers.reduce((a, b) => Math.max(a, b), 0);
const dotted = (...parts) => parts.flat().filter(Boolean).join(" · ");
const whole = (n) => Math.round(n).toLocaleString("en");
const plural = (n, noun) => `${whole(n)} ${noun}${n === 1 ? "" : "s"}`;
const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const brief = (n) => COMPACT.format(n).replace("K", "k");
const duration = (s) =>
  s < 90 ? `${s.toFixed(1)} s` : s < 5400 ? `${(s / 60).toFixed(1)} min` : `${(s / 3600).toFixed(1)} h`;

const moment = (time) => new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "long" });
const signed = (value, text) => `${value < 0 ? "−" : ""}${text(Math.abs(value))}`;

function dollars(amount) {
  if (amount === null) return "price unknown";
  if (amount > 0 && amount < 0.0001) return "<$0.0001";
  return amount === 0 ? "$0" : `$${amount.toFixed(amount < 1 ? 4 : 2)}`;
}

const tokensOf = (spends) => sum(spends, (spend) => spend.input_tokens + spend.output_tokens);
const costOf = (spends) => (spends.some((s) => s.cost_usd === null) ? null : sum(spends, (s) => s.cost_usd));
const roleTone = (role) => (["inner", "outer", "summarizer", "escalation"].includes(role) ? role : "plain");
const ROLES = { inner: "inner model", outer: "reviewer", escalation: "escalated turns", triage: "answer triage" };
/** A sub-agent's role is "name/role". */
const roleName = (role) => role.replace(/[^/]+$/, (own) => ROLES[own] ?? own).replaceAll("/", ": ");

const OUTCOMES = {
  pass_through: "pass",
  rewrite_context: "rewrite",
  rollback: "rollback",
  terminate: "terminate",
  blocked: "blocked",
  corrected: "corrected",
  rejected: "rejected",
  asked: "sent to a person",
  observed: "observed",
  not_applied: "not applied",
  failed: "failed",
};
/** A pass, also by a reviewer that only observes. */
const isPass = ({ outcome, event }) =>
  outcome === "pass_through" || (outcome === "observed" && event.proposed === "pass_through");
const reviewsOf = ({ verdicts, other_reviews }) => ({ ...verdicts, ...other_reviews });
const reviewCounts = (figures) =>
  Object.entries(OUTCOMES)
    .filter(([outcome]) => reviewsOf(figures)[outcome])
    .map(([outcome, name]) => `${whole(reviewsOf(figures)[outcome])} ${name}`.replaceAll(" ", "\u00a0"));
const unsupervisedBadge = (summary) => summary.unsupervised && badge("bad", "Not supervised");
const SCRIPTED =
  "The models are scripted. This shows the machinery at work, and says nothing of a real model's judgement or cost.";

const STATUSES = {
  done: ["plain", "Answered"],
  success: ["plain", "Reviewer: success"],
  failure: ["bad", "Reviewer: failure"],
  unachievable: ["bad", "Reviewer: unachievable"],
  max_turns: ["warning", "Turn limit"],
  max_cost: ["warning", "Cost limit"],
  max_seconds: ["warning", "Time limit"],
  blocked: ["bad", "Calls blocked"],
  unreviewed: ["bad", "Calls not reviewed"],
  unreviewed_answer: ["bad", "Answer not reviewed"],
  rejected: ["bad", "Answer rejected"],
  incomplete: ["warning", "Answer incomplete"],
  error: ["bad", "Error"],
};
const WHY_STOPPED = {
  blocked: "The agent's calls were blocked several times in a row, so it was stopped with no answer.",
  rejected: "The reviewer objected to the agent's answer, so the user did not get it.",
  incomplete: "The answer was cut off, or is a call written as text.",
  unreviewed_answer: "The review of the answer failed, so the user got it unchecked.",
  unreviewed: "The review before a call failed, so the call did not run and the agent was stopped with no answer.",
};
/** The key to those two tables, for a summary or an `end` event. */
const endingOf = ({ status, answer }) => (status === "unreviewed" && answer ? "unreviewed_answer" : status);
const statusOf = (end) => STATUSES[endingOf(end)] ?? ["warning", end.status[0].toUpperCase() + end.status.slice(1)];
const statusBadge = (end) => badge(...statusOf(end));
const verifiedBadge = (passed) =>
  passed !== null && badge(passed ? "good" : "bad", passed ? "✓ Verified" : "✗ Verifier failed");
