// evolve in DeepSeek Harness. docs/dsh.md says what each hook is for.
// It imports nothing of DSH's, since that resolves only from inside a profile's folder.

import { isDeepStrictEqual } from "node:util";
import { Engine, tools } from "./client.js";
import { mergedRow } from "./dsh-config.js";
import { lend, OURS, sessionRoute } from "./dsh-lent.js";
import { textBlock, textOf } from "./dsh-messages.js";
import { serveTab } from "./dsh-routes.js";
import { Followed } from "./dsh-session.js";

export const name = "evolve";
export const inject = ["llm", "sessions", "tools"];

const UNAVAILABLE = "evolve's engine is not answering. See `evolve doctor`.";

/** Standard output is the answer, or the SDK's channel. */
const say = (text) => process.stderr.write(`${text}\n`);

export async function apply(ctx, given) {
  const { config, disabled } = await mergedRow(ctx, given).catch((error) => {
    say(`evolve: DSH's patches could not be read, so overrides of its config may be lost (${error.message})`);
    return { config: given };
  });
  if (disabled) return;
  const engine = new Engine("dsh", config, say);
  const sessions = new Map();

  function follow(session) {
    if (!sessions.has(session)) sessions.set(session, new Followed(engine, session));
    return sessions.get(session);
  }

  /** A throw in a hook would fail the turn. */
  async function attempt(work) {
    try {
      return await work();
    } catch (error) {
      engine.tell(`its plugin skipped a step (${error?.message})`);
    }
  }

  /** Asks for something that may need the agent's model. */
  function askFor({ agent, signal, progress }, method, params) {
    const serve = lend(ctx, engine.tell, sessionRoute(agent), { agent, signal, progress });
    return attempt(() => follow(agent.session).ask(method, params, serve));
  }

  ctx.on("session/created", () => void engine.child());
  ctx.on("session/flush", (session) => attempt(() => sessions.get(session)?.flush()));
  ctx.on("session/disposed", (session) => {
    attempt(() => sessions.get(session)?.ask("close"));
    sessions.delete(session);
  });
  ctx.effect(() => async () => {
    await attempt(() => Promise.all([...sessions.values()].map((followed) => followed.flush())));
    sessions.clear();
    await engine.stop();
  });

  // Only `tools/result` has the final text, whatever the order in which plugins were loaded.
  const originals = new WeakMap();
  ctx.on("tools/post-execute", (exec, result, next) => (originals.set(exec, result.content), next()));
  ctx.on("tools/result", (exec, result) => {
    if (!exec.agent || exec.parent) return;
    const original = originals.get(exec) ?? result.content;
    attempt(() => follow(exec.agent.session).observe(exec.callId, original, result));
  });

  ctx.on("llm/stream", (request, next) => {
    const session = !request[OURS] && request.sessionId && ctx.sessions.get(request.sessionId);
    if (session && !request.purpose) return assembled(session, request, next);
    // The engine's summary of a fork would lack what the fork inherited.
    const compacts = session && request.purpose === "compaction" && !session.inheritedEventCount;
    return compacts ? summarised(session, request, next) : next();
  });

  async function* assembled(session, request, next) {
    const { messages = request.messages, maintain } =
      (await attempt(() => follow(session).assemble(request))) ?? {};
    if (maintain) attempt(() => follow(session).ask("maintain", {}, lend(ctx, engine.tell, request)));
    const same = isDeepStrictEqual(messages, request.messages);
    // `next` ignores its arguments, so a changed request starts from the top.
    yield* same ? next() : ctx.llm.stream({ ...request, messages, [OURS]: true });
  }

  async function* summarised(session, request, next) {
    const text = (await attempt(() => follow(session).ask("compact")))?.summary;
    if (!text) return yield* next();
    yield { type: "block-start", index: 0, blockType: "text" };
    yield { type: "text-delta", index: 0, text };
    yield { type: "block-end", index: 0, block: textBlock(text) };
    yield { type: "finish", reason: { kind: "stop" } };
  }

  for (const tool of tools) {
    ctx.tools.register({
      ...tool,
      output: { schema: { type: "string" }, render: (_, text) => [textBlock(text)] },
      async execute(given, exec) {
        const said = await askFor(exec, "call", { name: tool.name, arguments: given });
        if (!said) throw new Error(UNAVAILABLE);
        return said.text;
      },
    });
  }

  ctx.inject(["connection", "sessionController"], (ctx) => serveTab(ctx, askFor, UNAVAILABLE));

  ctx.inject(["commands"], (ctx) => {
    ctx.commands.register({
      name: "evolve",
      description: "evolve's memory of this session",
      input: { hint: "status | correct TEXT | remember TEXT | compact | doctor [apply] | backup | bench [SCENARIO]" },
      async handler(invocation) {
        const { model } = sessionRoute(invocation.agent);
        const said = await askFor(invocation, "command", { line: invocation.rawInput, model });
        return said ? { kind: "success", text: said.text } : { kind: "error", text: UNAVAILABLE };
      },
    });

    // The headless and SDK profiles dispatch no commands, and would send this one to the model.
    ctx.on("agent/pre-step", async ({ agent, messages, step, signal }, next) => {
      const done = await attempt(() => {
        const line = step === 1 && typedCommand(agent.session, messages);
        if (!line) return undefined;
        return ctx.commands.execute(agent, line, [], signal).catch((error) => {
          if (!signal.aborted) throw error;
        });
      });
      if (!done) return next();
      say(done.result.text);
      return { kind: "enter", messages: [] };
    });
  });
}

/** A subagent's prompt also counts as the user's, though a model wrote it. */
function typedCommand(session, messages) {
  if (session.header.origin === "subagent" || messages.length !== 1) return false;
  const line = messages[0].source.kind === "user" ? textOf(messages[0].content).trim() : "";
  return /^\/evolve(\s|$)/.test(line) && line;
}
