// DSH's messages, to and from the engine's.

import { randomUUID } from "node:crypto";

export const textBlock = (text) => ({ type: "text", text });

export function textOf(blocks, type = "text") {
  return blocks.flatMap((block) => (block.type === type ? [block.text] : [])).join("");
}

/** An OpenAI chat message as DSH's. `base` is DSH's own, of which this is a changed form. */
export function fromChat(chat, route, base) {
  // DSH may have offloaded an image since the engine stored it.
  const current = (part) => {
    const id = part.attachment?.attachmentId;
    return (id && base?.content.find((block) => block.attachment?.attachmentId === id)) || part;
  };
  const parts = Array.isArray(chat.content) ? chat.content : chat.content ? [textBlock(chat.content)] : [];
  const content = [
    ...(chat.reasoning_content ? [{ type: "reasoning", text: chat.reasoning_content }] : []),
    ...parts.map(current),
    ...(chat.tool_calls ?? []).map(({ id, function: called }) => ({ type: "tool-call", id, ...called })),
  ];
  const message = { id: randomUUID(), source: { kind: "evolve" }, ...base, role: chat.role, content };
  if (chat.role === "assistant") {
    // What a provider needs to replay a reply, such as signatures, is kept block by block.
    const types = (blocks) => blocks?.map((block) => block.type).join();
    const source = { kind: "model", provider: route.provider, model: route.model };
    return types(content) === types(base?.content) ? message : { ...message, source };
  }
  const callId = chat.tool_call_id;
  return callId ? { ...message, toolCallId: callId, source: { kind: "tool", callId } } : message;
}

export function toChat(blocks) {
  const calls = blocks.filter((block) => block.type === "tool-call");
  return {
    role: "assistant",
    content: textOf(blocks) || null,
    reasoning_content: textOf(blocks, "reasoning") || undefined,
    tool_calls: calls.map(({ id, name, arguments: given }) => ({
      id,
      type: "function",
      function: { name, arguments: given },
    })),
  };
}

/**
 * The engine's `shown` messages, with those of DSH's `request` that are not the engine's to leave out.
 * Each of these goes in front of the shown message that followed it, so it moves only at a cut.
 */
export function weave(shown, request, stays) {
  const ids = new Set(shown.map((message) => message.id));
  const opening = request[0]?.role === "system" ? [request[0]] : [];
  const before = new Map();
  let waiting = new Map();
  for (const message of request.slice(opening.length)) {
    if (ids.has(message.id)) {
      before.set(message.id, [...waiting.values()]);
      waiting = new Map();
    } else if (stays(message)) {
      // A later version supersedes an earlier one.
      const { kind, form } = message.source ?? {};
      waiting.set(form === "snapshot" || form === "catalog" ? kind : message, message);
    }
  }
  const woven = shown.flatMap((message) => [...(before.get(message.id) ?? []), message]);
  return [...opening, ...woven, ...waiting.values()];
}
