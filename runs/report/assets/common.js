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
  const fill = () => node.children.length === 1 && node.append(h("div.stack", content()));
  node.addEventListener("toggle", fill);
  node.reveal = () => (fill(), (node.open = true), node);
  return node;
}

const fold = (label, content) => lazy("fold", label, content);
const badge = (tone, text) => h(`span.badge.${tone}`, text);
const notice = (tone, ...text) => h(`p.notice.${tone}`, text);
const soft = (...text) => h("span.soft", text);
const card = (title, ...content) => h("section.card.stack", h("h2", title), content);
const block = (text) => h("pre", { tabindex: 0 }, text);

function table(label, head, rows, kind = "") {
  const row = ([first, ...rest]) =>
    h(
      "tr",
      h("th", { scope: "row" }, first),
      rest.map((cell) => h("td", cell)),
    );
  const top = h(
    "thead",
    h(
      "tr",
      head.map((cell) => h("th", { scope: "col" }, cell)),
    ),
  );
  const region = { tabindex: 0, role: "region", "aria-label": label };
  const node = h(`table.${kind}`, top, h("tbody", rows.map(row)));
  node.style.setProperty("--columns", head.length - 1);
  return h("div.scroll", region, node);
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

function dollars(amount) {
  if (amount === null) return "price unknown";
  if (amount > 0 && amount < 0.0001) return "<$0.0001";
  return amount === 0 ? "$0" : `$${amount.toFixed(amount < 1 ? 4 : 2)}`;
}

const tokensOf = (spends) => sum(spends, (spend) => spend.input_tokens + spend.output_tokens);
const costOf = (spends) => (spends.some((s) => s.cost_usd === null) ? null : sum(spends, (s) => s.cost_usd));
const roleTone = (role) => (["inner", "outer", "summarizer"].includes(role) ? role : "plain");

const ACTIONS = { pass_through: "pass", rewrite_context: "rewrite", rollback: "rollback", terminate: "terminate" };
const verdictCounts = (counts) =>
  dotted(Object.keys(ACTIONS).map((a) => (counts[a] ? `${counts[a]}\u00a0${ACTIONS[a]}` : "")));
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
  error: ["bad", "Error"],
};
const statusBadge = (status) => badge(...(STATUSES[status] ?? ["warning", status[0].toUpperCase() + status.slice(1)]));
const verifiedBadge = (passed) =>
  passed !== null && badge(passed ? "good" : "bad", passed ? "✓ Verified" : "✗ Verifier failed");
