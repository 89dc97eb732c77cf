// Finds words in a row of the timeline, shows where, and marks them.

const AROUND = 60;
let sought = null;

/** Sets what is sought, whatever its case and the spaces in it. */
function seek(text) {
  const words = text.trim().replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  sought = words ? new RegExp(words.replace(/\s+/g, "\\s+"), "gi") : null;
}

const holds = (text) => text.search(sought) >= 0;

/** Marks each match in a node. A scroll box is moved to its first. */
function marked(node) {
  if (!sought) return node;
  const walker = document.createTreeWalker(node, NodeFilter.SHOW_TEXT),
    texts = [];
  while (walker.nextNode()) if (walker.currentNode.parentNode.tagName !== "MARK") texts.push(walker.currentNode);
  for (const text of texts) {
    for (const match of [...text.data.matchAll(sought)].slice(0, 200).reverse()) {
      const found = text.splitText(match.index);
      found.splitText(match[0].length);
      found.replaceWith(h("mark", match[0]));
    }
  }
  for (const box of node.isConnected ? node.querySelectorAll("pre:has(mark)") : [])
    box.scrollTop += box.querySelector("mark").getBoundingClientRect().top - box.getBoundingClientRect().top - 40;
  return node;
}

/** The first match in these [label, text] pairs, with the words around it. */
function excerpt(texts) {
  const [label, text] = texts.find(([, text]) => holds(text)) ?? [];
  if (!text) return null;
  const [match] = text.matchAll(sought),
    from = Math.max(0, match.index - AROUND),
    to = match.index + match[0].length + AROUND;
  return h("div.match", soft(`${label}: `), from > 0 && "…", text.slice(from, to), to < text.length && "…");
}

/** What a row holds when it is open, but for the requests, which repeat other rows. */
function textsOf({ event, reply = [], results = [], edit }) {
  const ofMessage = (number) => {
    const { text, calls = [], ...message } = data.messages[number];
    const label = message.note ?? message.tool ?? SPEAKERS[message.role] ?? message.role;
    return [[label, text], ...calls.map((call) => ["Call", [callText(call), call.diff].join("\n")])];
  };
  const before = new Set(edit && contextOf(edit.before));
  const added = edit ? contextOf(edit.after).filter((number) => !before.has(number)) : [];
  const fields = ["reason", "note", "problem", "notes", "trigger", "message", "output", "error", "answer", "fallback_reply"];
  return [
    ...[...reply, ...results, ...added].flatMap(ofMessage),
    ...fields.map((field) => [field, event[field]]),
    ["Not run", event.blocked?.join("\n")],
    ["Files", [...(edit?.files_restored ?? []), ...(edit?.files_left ?? [])].join("\n")],
  ].filter(([, text]) => text);
}
