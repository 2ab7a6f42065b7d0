// evolve as OpenClaw's context engine, with its tools, commands and hooks. docs/openclaw.md has the outline.

import { tools } from "./client.js";
import { contextEngine, control } from "./openclaw-context.js";
import { textOf } from "./openclaw-messages.js";
import { lend } from "./openclaw-model.js";
import { load, sessions, stop } from "./openclaw-sessions.js";

const UNAVAILABLE = "evolve is not available in this session.";
const UNSEEN = "evolve has nothing to show: the session is empty or incognito, or its engine is away.";
const plain = (text) => ({ type: "text", text });

/** The one place where a running turn can be changed: a result, before the model sees it. */
async function screen({ toolCallId, toolName, args, isError, result }, where) {
  const exitCode = result.details?.exitCode;
  const screened = await sessions().ask(where, "screen", {
    call_id: toolCallId,
    tool: toolName,
    arguments: args ?? {},
    text: textOf(result.content),
    is_error: isError,
    exit_code: Number.isInteger(exitCode) ? exitCode : null,
  });
  if (!screened?.text) return undefined;
  const others = result.content.filter((block) => block.type !== "text");
  return { result: { ...result, content: [plain(screened.text), ...others] } };
}

function recallTool(api, tool, where) {
  return {
    ...tool,
    label: tool.name,
    catalogMode: "direct-only", // or else the model must search for it first
    async execute(_, args) {
      const call = { name: tool.name, arguments: args };
      const said = await sessions().ask(where, "call", call, lend(api.runtime.llm));
      return { content: [plain(said?.text ?? UNAVAILABLE)], details: {} };
    },
  };
}

async function command(api, context) {
  if (!context.isAuthorizedSender) return { text: "This command is for authorised senders." };
  const model = lend(context.runtimeContext?.llm ?? api.runtime.llm);
  // A command can be a session's first message, and is written down only after its answer.
  const transcript = await sessions().follow(context, { expected: true });
  const said = await transcript?.ask("command", { line: context.args ?? "" }, model);
  return { text: [said?.text ?? UNAVAILABLE, ...sessions().notices.splice(0)].join("\n\n") };
}

async function controlAction({ sessionKey, agentId, payload }) {
  const result = await control({ sessionKey, agentId, operation: payload?.operation });
  const code = result.reasonCode;
  return code ? { ok: false, code, error: code.replace("_", " ") } : { ok: true, result };
}

/** For the panel. The host says which session it is, and the payload cannot. */
async function exploreAction({ sessionKey, agentId, payload }) {
  const { id = null, page = 0 } = payload ?? {};
  // The engine's refusal would count as an outage.
  if ((id !== null && typeof id !== "string") || !Number.isSafeInteger(page) || page < 0) {
    return { ok: false, code: "bad_request", error: "`id` is a string, and `page` counts from 0" };
  }
  const result = await sessions().ask({ sessionKey, agentId }, "explore", { id, page });
  return result ? { ok: true, result } : { ok: false, code: "conversation_unavailable", error: UNSEEN };
}

export default {
  id: "evolve",
  register(api) {
    load(api);
    api.registerService({ id: "evolve", start() {}, stop });
    api.registerContextEngine("evolve", () => contextEngine(api));
    api.registerAgentToolResultMiddleware(screen, { runtimes: ["openclaw"] });
    api.on("session_end", (event, where) => sessions().ended({ ...where, ...event }));
    for (const tool of tools) api.registerTool((where) => recallTool(api, tool, where), { name: tool.name });
    const description = "evolve's memory: status, correct, remember, compact, doctor, backup";
    for (const name of ["evolve", "lossless", "lcm"]) {
      api.registerCommand({ name, description, acceptsArgs: true, handler: (said) => command(api, said) });
    }
    api.session?.controls?.registerSessionAction?.({
      id: "lcm-control",
      description: "The status or health of a session in evolve",
      requiredScopes: ["operator.read"],
      handler: controlAction,
    });
    api.session?.controls?.registerSessionAction?.({
      id: "explore",
      description: "What the model sees of a session, and the originals behind it",
      requiredScopes: ["operator.read"],
      handler: exploreAction,
    });
  },
};
