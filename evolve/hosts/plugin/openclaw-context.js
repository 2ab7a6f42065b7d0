// OpenClaw's context engine contract. The host makes one of these for each turn, and then disposes of it.

import { buildMemorySystemPromptAddition, delegateCompactionToRuntime } from "openclaw/plugin-sdk/core";
import { messagesOf } from "./openclaw-messages.js";
import { lend } from "./openclaw-model.js";
import { overheadOf, sessions } from "./openclaw-sessions.js";

const INFO = {
  id: "evolve",
  name: "evolve",
  ownsCompaction: true,
  turnMaintenanceMode: "background",
  // Without these and `commitTurn`, the host silently uses its own engine.
  transcriptSemantics: {
    currentTurnFence: "before-current-turn-entry-v1",
    turnAdvancementIdempotency: "atomic-idempotent-v1",
  },
};

export function contextEngine(api) {
  /** The turn's first call of `assemble`. A retry has a later one, with a prompt of the host's making. */
  let first;
  /** The answer for the attempt under way. */
  let opening;

  return {
    info: INFO,
    getControlCapabilities: () => ({ status: true, doctor: true, rotate: false }),
    control,

    // Messages come from the transcript alone, which also has what these calls are never given.
    ingest: async () => ({ ingested: false }),

    async bootstrap(where) {
      opening = undefined;
      return { bootstrapped: Boolean(await sessions().follow(where)) };
    },

    async assemble(turn) {
      // Before each request the host hands back the opening answer, and adds the running turn itself.
      if (opening) return { ...opening, messages: turn.messages };
      first ??= turn;
      const assembled = await assemble(turn, turn.prompt === first.prompt ? turn.prompt : undefined);
      return (opening = { ...assembled, systemPromptAddition: memoryPrompt(turn) });
    },

    async commitTurn(where) {
      await sessions().save(where);
      return { status: "committed" };
    },

    async maintain({ runtimeContext, ...where }) {
      if (runtimeContext?.allowDeferredCompactionExecution) {
        await sessions().ask(where, "maintain", {}, lend(runtimeContext.llm ?? api.runtime.llm));
      }
      return { changed: false, bytesFreed: 0, rewrittenEntries: 0 };
    },

    async compact(request) {
      opening = undefined;
      const done = await sessions().ask(request, "compact");
      if (!done?.tokens_before) return compactedByHost(request); // evolve holds nothing of this session
      const { compacted, summary, tokens_before: tokensBefore, tokens_after: tokensAfter } = done;
      if (!compacted) return { ok: true, compacted, reason: "nothing to compact" };
      return { ok: true, compacted, result: { summary: summary ?? "", tokensBefore, tokensAfter } };
    },

    /** A turn that fails is never committed. */
    async dispose() {
      if (first) await sessions().save(first);
    },
  };
}

async function assemble(turn, prompt) {
  const { messages, tokenBudget } = turn;
  try {
    const transcript = await sessions().follow(turn);
    const budget = Math.floor(tokenBudget);
    const answer = await transcript?.ask("assemble", { budget, prompt, overhead: overheadOf(turn) });
    const { items, tokens: estimatedTokens } = answer ?? {};
    if (items) return { messages: messagesOf(items, transcript.records, messages), estimatedTokens };
  } catch (error) {
    sessions().tell(`a context could not be built, so OpenClaw's own is used (${error.message})`);
  }
  // This has the host check the size itself, and call `compact` if need be.
  return { messages, estimatedTokens: 0, promptAuthority: "preassembly_may_overflow" };
}

/** The host leaves its memory plugin's guidance out of the system prompt under any engine but its own. */
function memoryPrompt({ availableTools = new Set(), citationsMode, sessionKey: agentSessionKey }) {
  try {
    return buildMemorySystemPromptAddition({ availableTools, citationsMode, agentSessionKey });
  } catch (error) {
    sessions().tell(`the memory plugin's guidance could not be added (${error.message})`);
  }
}

async function compactedByHost(request) {
  try {
    return await delegateCompactionToRuntime(request);
  } catch (error) {
    return { ok: false, compacted: false, reason: error.message };
  }
}

/** lossless-claw's contract for programs. */
export async function control({ operation = "", ...where }) {
  const answer = await sessions().ask(where, "control", { operation: String(operation) });
  return answer ?? { operation, ok: false, reasonCode: "conversation_unavailable" };
}
