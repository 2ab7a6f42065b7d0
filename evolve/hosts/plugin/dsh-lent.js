// What DSH lends the engine: its model, and its pruner.

import { fromChat, textBlock, textOf, toChat } from "./dsh-messages.js";

/** Marks a request as evolve's. It survives the copy that another plugin may make. */
export const OURS = Symbol("evolve");
const PRUNER = "toolResultPruner";

/** Answers what the engine asks. `route` has the session's provider and model. */
export function lend(ctx, tell, route, { agent, signal, progress } = {}) {
  return async (method, params) => {
    if (method === "prune") return prune(ctx, agent, params.text);
    if (method === "progress") {
      progress?.(params.step, params.share);
      return { cancelled: Boolean(signal?.aborted) };
    }
    if (params.model) {
      try {
        return await chat(ctx, routeOf(ctx, params.model, route), params, signal);
      } catch (error) {
        signal?.throwIfAborted();
        tell(`the model ${params.model} failed (${error.message}), so ${route.model} is used in its place`);
      }
    }
    return chat(ctx, route, params, signal);
  };
}

export function sessionRoute(agent) {
  return agent.session.requestHeader()?.config ?? agent.options;
}

function prune(ctx, agent, text) {
  // The web profile has one in each agent's preset.
  const pruner = ctx.get("agentPresets")?.serviceFor(agent, PRUNER) ?? ctx.get(PRUNER);
  if (!pruner) throw new Error(`this profile of DSH has no ${PRUNER}`);
  const pruned = pruner.pruneContent([textBlock(text)]);
  return { text: pruned && textOf(pruned) };
}

/** `name` is `provider/model`, or a model of the session's provider. */
function routeOf(ctx, name, session) {
  const [provider, ...rest] = name.split("/");
  const named = rest.length > 0 && ctx.llm.listProviders().some(({ id }) => id === provider);
  return named ? { provider, model: rest.join("/") } : { provider: session.provider, model: name };
}

async function chat(ctx, { provider, model }, { messages, tools = [], max_tokens: maxTokens }, signal) {
  const { reasoning } = await ctx.llm.resolveModelInfo(provider, model, signal);
  const request = {
    [OURS]: true,
    provider,
    model,
    messages: messages.map((message) => fromChat(message, { provider, model })),
    ...(tools.length > 0 && { tools: tools.map((tool) => tool.function) }),
    ...(reasoning?.efforts.some(({ id }) => id === "off") && { reasoningEffort: "off" }),
    maxTokens,
    signal,
  };
  const blocks = [];
  let usage;
  let ending;
  for await (const chunk of ctx.llm.stream(request)) {
    if (chunk.type === "block-end") blocks.push(chunk.block);
    if (chunk.type === "usage") usage = chunk.usage;
    if (chunk.type === "finish") ending = chunk.reason;
  }
  if (!ending || ending.failure) throw new Error(ending?.failure.message ?? "the reply broke off");
  return {
    message: toChat(blocks),
    cut_short: ending.kind === "max-tokens",
    usage: usage && {
      input_tokens: usage.inputTokens,
      output_tokens: usage.outputTokens,
      cache_read_input_tokens: usage.cacheReadTokens,
      cache_creation_input_tokens: usage.cacheWriteTokens,
    },
  };
}
