// The engine's items as OpenClaw's messages.

export function textOf(content) {
  if (!Array.isArray(content)) return content ?? "";
  return content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n");
}

/**
 * `offered` is the history as the host would send it, made fit for the provider. Its messages are used
 * wherever they can be, and what it left out of that history, such as heartbeats, stays out.
 */
export function messagesOf(items, records, offered) {
  const { entries, unrecorded } = paired(records, offered);
  const calls = new Map();
  const messages = items.flatMap(({ entry, message: chat, at }) => {
    const { stored, shown } = entries.get(entry) ?? {};
    if (stored && !shown) return [];
    // The host renames calls in its history, and each result must name its call as that is shown.
    callsIn(stored).forEach((call, index) => calls.set(call.id, callsIn(shown)[index] ?? call));
    if (!chat) return shown ? [shown] : [];
    const made = fromChat(chat, at ?? undefined, calls);
    return [shown ? { ...shown, content: made.content } : made];
  });
  return [...messages, ...unrecorded];
}

const callsIn = (message) => [message?.content].flat().filter((block) => block?.type === "toolCall");

/** The host's messages have no ids, so each is found by its role and time, the newest first. */
function paired(records, offered) {
  const mark = (message) => `${message.role} ${message.timestamp}`;
  const waiting = Map.groupBy(offered.keys(), (index) => mark(offered[index]));
  const entries = new Map();
  let first = records.findLastIndex(({ type }) => type === "compaction" || type === "reset");
  let end = 0;
  for (const [position, record] of [...records.entries()].reverse()) {
    const stored = messageIn(record);
    const index = stored && waiting.get(mark(stored))?.pop();
    if (index !== undefined) [first, end] = [position, Math.max(end, index + 1)];
    if (stored) entries.set(record.id, { position, stored, shown: offered[index] });
  }
  // What is older than the host's history comes from its transcript.
  for (const entry of entries.values()) if (entry.position < first) entry.shown = entry.stored;
  return { entries, unrecorded: offered.slice(end) };
}

function messageIn({ type, message, timestamp, customType, content, display, summary }) {
  const at = { timestamp: Date.parse(timestamp) };
  if (type === "custom_message") return { role: "custom", customType, content, display, ...at };
  if (type === "branch_summary") return { role: "branchSummary", summary, ...at };
  return type === "message" ? message : undefined;
}

function fromChat({ role, content, tool_calls = [], tool_call_id }, timestamp, calls) {
  const blocks = [content ?? []].flat().map(blockOf);
  if (role === "tool") {
    const { id = tool_call_id, name = "tool" } = calls.get(tool_call_id) ?? {};
    return { role: "toolResult", toolCallId: id, toolName: name, content: blocks, isError: false, timestamp };
  }
  if (role !== "assistant") return { role: "user", content: blocks, timestamp };
  for (const { id, function: made } of tool_calls) {
    if (!calls.has(id)) calls.set(id, { type: "toolCall", id, name: made.name });
    blocks.push({ ...calls.get(id), arguments: parsed(made.arguments) });
  }
  return { role, content: blocks, stopReason: tool_calls.length ? "toolUse" : "stop", timestamp };
}

function blockOf(part) {
  if (typeof part === "string") return { type: "text", text: part };
  if (part.type !== "image_url") return part;
  const [, mimeType, data] = /^data:([^;]+);base64,(.*)/s.exec(part.image_url.url) ?? [];
  return data ? { type: "image", mimeType, data } : { type: "text", text: part.image_url.url };
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return { text };
  }
}
