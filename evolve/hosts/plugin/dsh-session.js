// One session of DSH, as the engine follows it.

import { readFileSync } from "node:fs";
import { Transcript } from "./client.js";
import { fromChat, textOf, weave } from "./dsh-messages.js";

/** The runtime context, AGENTS.md and the list of skills: DSH says these once, and expects them to stay. */
const STANDING = new Set(["snapshot", "instructions", "catalog"]);
const SPILL_GAP = "\n\n[...]\n\n";

const WIDE = /[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\uff00-\uffef]/g;

/** By the engine's ruler. */
const tokens = (value) => Math.ceil(JSON.stringify(value ?? "").replace(WIDE, "wide").length / 4);
const sizeOf = (messages) => messages.reduce((sum, { content }) => sum + tokens(content), 0);

export class Followed {
  #session;
  #transcript;
  /** The event that first held each message that the engine has, by the engine's name for it. */
  #events = new Map();
  /** The tokens of the messages that the engine has summarised, and that DSH expects to stay. */
  #standing = 0;

  constructor(engine, session) {
    this.#session = session;
    this.#transcript = new Transcript(engine, { session: session.id });
    this.#transcript.records.push({ type: "session", delegationDepth: 0, ...session.header });
  }

  flush() {
    return this.#caughtUp().flush();
  }

  ask(method, params, serve) {
    return this.#caughtUp().ask(method, params, serve);
  }

  /** `original` is the content that the tool gave, and `result` what DSH is about to log. */
  observe(callId, original, result) {
    const logged = textOf(result.content);
    let text = isSpilled(logged, textOf(original)) ? textOf(original) : logged;
    text = [result.value?.stdout, result.value?.stderr].reduce(withWholeStream, text);
    const exitCode = Number.isInteger(result.value?.exitCode) ? result.value.exitCode : null;
    if (text === logged && exitCode === null) return;
    return this.ask("observe", { call_id: callId, text: text === logged ? null : text, exit_code: exitCode });
  }

  /** What to send in place of the request's messages, and whether `maintain` is due. */
  async assemble(request) {
    this.#caughtUp();
    const unknown = request.messages.filter((message) => this.#isUnknown(message));
    const expected = sizeOf(unknown) + this.#standing;
    const answer = await this.#assemble(request, expected);
    // A cut has just taken the standing text out of the engine's count, and it is sent all the same.
    const again = answer && sizeOf(unknown) + this.#standing > expected;
    return (again && (await this.#assemble(request, sizeOf(unknown) + this.#standing))) || answer;
  }

  async #assemble(request, added) {
    const overhead = tokens(request.tools) + added;
    const window = this.#session.requestContext()?.contextWindow;
    const output = this.#session.requestHeader()?.config.maxTokens ?? 0;
    const budget = window ? Math.max(window - output - overhead, 1) : null;
    const { items, maintain } = (await this.ask("assemble", { budget, overhead })) ?? {};
    if (!items) return undefined;
    const shown = items.map(({ entry, message }) => {
      const base = entry && this.#session.deriveEventMessage(this.#events.get(entry));
      return message ? fromChat(message, request, base) : base;
    });
    // DSH replaces and withdraws system messages in place, so its own are the current ones.
    const spoken = shown.filter((message) => message.role !== "system");
    const messages = weave(spoken, request.messages, (message) => this.#stays(message));
    const counted = new Set(shown.map(({ id }) => id));
    this.#standing = sizeOf(messages.filter((message) => !counted.has(message.id) && !this.#isUnknown(message)));
    return { messages, maintain };
  }

  #stays(message) {
    const instructs = message.role === "system" || message.role === "developer";
    return instructs || STANDING.has(message.source?.form) || this.#isUnknown(message);
  }

  /** A fork's inherited messages are stored with its parent, and what a plugin adds to a request nowhere. */
  #isUnknown(message) {
    const inherits = this.#session.inheritedEventCount > 0;
    return message.source?.kind === "compact-checkpoint" ? inherits : !this.#events.has(message.id);
  }

  /** Unlike its live feed, the log has a resumed session's past, and every marker. */
  #caughtUp() {
    const { records } = this.#transcript;
    for (const event of this.#session.snapshotEvents(records.length - 1)) {
      records.push(event);
      if (!event.surfaceOp || event.seq < this.#session.inheritedEventCount) continue;
      const { id } = event.data.message ?? event.data;
      this.#events.set(this.#events.has(id) ? `#${event.seq}` : id, event);
    }
    return this.#transcript;
  }
}

/** bash keeps the end of a long stream, and puts the whole of it in a file. */
function withWholeStream(text, stream) {
  const cut = stream?.spillPath && `${stream.text}\n[output truncated; full output: ${stream.spillPath}]`;
  const at = cut ? text.indexOf(cut) : -1;
  if (at < 0) return text;
  const [whole, rest] = [readFileSync(stream.spillPath, "utf8"), text.slice(at + cut.length)];
  return text.slice(0, at) + whole + (whole.endsWith("\n") ? rest.replace(/^\n/, "") : rest);
}

/** The sizes must add up: what another plugin took out of a result is to stay out. */
function isSpilled(logged, original) {
  const notice = [...logged.matchAll(/\n\n\(Omitted (\d+) bytes\./g)].at(-1);
  const kept = notice && Buffer.byteLength(logged.slice(0, notice.index)) - SPILL_GAP.length;
  return notice !== undefined && kept + Number(notice[1]) === Buffer.byteLength(original);
}
