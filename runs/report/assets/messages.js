// Messages, whole contexts, before and after, and the stash.

const REFERENCE = /(t\d+-[0-9a-f]{8})/;
const SPEAKERS = { system: "System", human: "User", ai: "Assistant", tool: "Result" };
const AT_ONCE = 50;

/** The numbers of a context's messages. It is stored as a change to an earlier context. */
function contextOf(number) {
  const chain = [];
  for (let at = number; at !== null; at = data.lists[at][0]) chain.push(data.lists[at].slice(1));
  const apply = (old, items) => [].concat(...items.map((item) => (Array.isArray(item) ? old.slice(...item) : item)));
  return chain.reduceRight(apply, []);
}

function showStashed(reference) {
  const { label, message } = data.stash[reference];
  const close = h("button", { onclick: () => dialog.close() }, "Close");
  const dialog = h(
    "dialog.card",
    { "aria-label": `Stashed text ${reference}`, onclose: () => dialog.remove() },
    h(
      "div.stack",
      h("div.row", h("h2", `Stashed: ${label} `, soft(reference)), close),
      linked(data.messages[message].text ?? ""),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}

const referenceButton = (reference, text = reference) =>
  h("button.reference", { onclick: () => showStashed(reference) }, text);

/** Text in which each reference opens what it stands for. */
function linked(text) {
  const parts = text.split(REFERENCE).map((part, at) => (at % 2 && part in data.stash ? referenceButton(part) : part));
  const long = text.length > 600 || text.split("\n").length > 15;
  return long ? block(parts) : h("pre", parts);
}

function callText({ name, args }) {
  const lines = Object.entries(args).map(([key, text]) => `  ${key}:${text.includes("\n") ? "\n" : " "}${text}`);
  return [`→ ${name}`, ...lines].join("\n");
}

function diffView(text) {
  const tones = { "+": "added", "-": "removed", "@": "blue" };
  const lines = text.split("\n").map((line) => h(`span.${tones[line[0]] ?? ""}`, line, "\n"));
  return h("pre.diff", { tabindex: 0 }, lines);
}

function messageView(number, change) {
  const { role, text, calls = [], tool, failed, not_run, media, turn, note, form, ref, pinned } = data.messages[number];
  const speaker = note ? "Harness" : (SPEAKERS[role] ?? role);
  const facts = dotted(
    tool,
    note && `${note}, in the ${role === "ai" ? "assistant" : "user"}'s role`,
    turn && `turn ${turn}`,
    pinned && "pinned",
    media && `${plural(media, "attachment")} not shown`,
    form && (form === "compact" ? "shortened with no loss" : `shortened to a ${form}`),
  );
  const original = ref ?? (["marker", "summary"].includes(note) && text?.match(REFERENCE)?.[0]);
  return h(
    `div.message.${change ?? (failed ? "bad" : note ? "harness" : role in SPEAKERS ? role : "plain")}`,
    h(
      "div.row",
      h("strong.toned", { added: "+ ", removed: "− " }[change], speaker, failed && ": failed", not_run && ": not run"),
      soft(facts, original in data.stash && [" · ", referenceButton(original, "open the stashed text")]),
    ),
    text && linked(text),
    calls.map((call) => [linked(callText(call)), call.diff && diffView(call.diff)]),
  );
}

/** A long list comes a page at a time. */
function paged(items, view) {
  const rest = items.slice(AT_ONCE),
    shown = items.slice(0, AT_ONCE).map((item) => view(item));
  const reveal = (views) => (button.replaceWith(...views), views[0].setAttribute("tabindex", -1), views[0].focus());
  const button = h(
    "div.row",
    h("button", { onclick: () => reveal(paged(rest, view)) }, `Show the next ${Math.min(rest.length, AT_ONCE)}`),
    rest.length > AT_ONCE &&
      h("button", { onclick: () => reveal(rest.map((item) => view(item))) }, `Show all ${whole(rest.length)}`),
  );
  return rest.length ? [...shown, button] : shown;
}

function beforeAndAfter(edit) {
  const before = contextOf(edit.before),
    after = contextOf(edit.after);
  const side = (title, tokens, own, other, change) => {
    const shared = new Set(other),
      stretches = [];
    for (const number of own) {
      if (!shared.has(number)) stretches.push(number);
      else if (Array.isArray(stretches.at(-1))) stretches.at(-1).push(number);
      else stretches.push([number]);
    }
    const view = (item) =>
      Array.isArray(item)
        ? fold(`${plural(item.length, "message")} unchanged`, () => paged(item, messageView))
        : messageView(item, change);
    return h(
      "section.stack",
      { "aria-label": title },
      h("h3", `${title}: ${plural(tokens, "token")}${data.thread ? ", without the system prompt and tools" : ""}`),
      paged(stretches, view),
    );
  };
  return h(
    "div.sides",
    side("Before", edit.tokens_before, before, after, "removed"),
    side("After", edit.tokens_after, after, before, "added"),
  );
}
