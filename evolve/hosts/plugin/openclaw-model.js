// Lends the engine OpenClaw's model, whose credentials stay with OpenClaw.

import { textOf } from "./openclaw-messages.js";
import { sessions } from "./openclaw-sessions.js";

/** Answers the engine's `chat` with `llm`, which works only while the host's call is under way. */
export function lend(llm) {
  return async (method, { messages, max_tokens, tools, model }) => {
    if (method !== "chat" || tools?.length) throw new Error("OpenClaw lends its model for plain text only");
    const said = messages.map(({ role, content }) => ({ role, content: textOf(content) }));
    const request = { messages: said, maxTokens: max_tokens, purpose: "evolve" };
    const { text, stopReason } = await complete(llm, request, model);
    if (stopReason === "error" || stopReason === "aborted") throw new Error("the provider gave no answer");
    return { message: { role: "assistant", content: text } };
  };
}

async function complete(llm, request, model) {
  if (!model) return llm.complete(request);
  try {
    return await llm.complete({ ...request, model });
  } catch (error) {
    if (error?.code !== "LLM_COMPLETION_NOT_AUTHORIZED") throw error;
    const setting = JSON.stringify({ allowModelOverride: true, allowedModels: [model] });
    sessions().tell(
      `OpenClaw does not let it choose ${model}, so it uses the default model. ` +
        `To allow it, set plugins.entries.evolve.llm to ${setting}.`,
    );
    return llm.complete(request);
  }
}
