// Follows OpenClaw's own transcripts, so that what is recorded live is what an import would read.

import { isIncognitoSessionKey, parseAgentSessionKey } from "openclaw/plugin-sdk/routing";
import { readSessionTranscriptRawDelta } from "openclaw/plugin-sdk/session-transcript-runtime";
import { Engine, Transcript } from "./client.js";

/** A task is over by then in any case. */
const IDLE_MS = 30 * 60_000;
/** A tool's name, and the JSON around it. */
const TOOL_FRAME_CHARS = 100;
const LARGEST_PAGE = { maxEvents: 10_000, maxBytes: 64 * 2 ** 20 };

// The host evaluates the plugin several times in one process, and all copies must share one child.
const shared = (globalThis[Symbol.for("evolve.openclaw")] ??= {});

export function load(api) {
  shared.api = api;
}

export const sessions = () => (shared.sessions ??= new Sessions(shared.api.pluginConfig));

/** The host is stopping, or is about to load the plugin again with another config. */
export async function stop() {
  const stopping = shared.sessions;
  shared.sessions = undefined;
  await stopping?.stop();
}

/** `where` is whatever the host says of a session: `sessionKey`, and mostly `sessionId`. Nothing rejects. */
class Sessions {
  /** What went to the host's log, and has not been shown in a chat yet. */
  notices = [];
  #engine;
  #followed = new Map();

  constructor(config) {
    this.#engine = new Engine("openclaw", config, (text) => {
      this.notices.push(text);
      shared.api.logger.warn(text);
    });
    this.tell = this.#engine.tell;
  }

  /** The session's transcript, caught up. Undefined if the host has none, unless one is `expected`. */
  async follow(where, { expected = false } = {}) {
    try {
      const target = targetOf(where);
      if (!target) return undefined;
      const followed = this.#followed.get(target.sessionId) ?? this.#open(target);
      followed.idle.refresh();
      await followed.catchUp();
      if (expected) followed.ensureHeader();
      return followed.transcript.records.length ? followed.transcript : undefined;
    } catch (error) {
      this.tell(`OpenClaw's transcript could not be read (${error.message})`, { outage: true });
    }
  }

  async ask(where, method, params, serve) {
    return (await this.follow(where))?.ask(method, params, serve);
  }

  async save(where) {
    await (await this.follow(where))?.flush();
  }

  /** `/new` and `/reset` go on in the same transcript. */
  async ended({ reason, nextSessionId, ...where }) {
    const stopping = reason === "shutdown" || reason === "restart";
    if (stopping && !this.#followed.has(where.sessionId)) return;
    await this.save(where);
    if (nextSessionId !== where.sessionId) await this.#close(where.sessionId);
  }

  async stop() {
    for (const { idle } of this.#followed.values()) clearTimeout(idle);
    await this.#engine.stop();
  }

  #open(target) {
    const followed = new Followed(target, new Transcript(this.#engine, listingOf(target)));
    followed.idle = setTimeout(() => this.#close(target.sessionId), IDLE_MS).unref();
    this.#followed.set(target.sessionId, followed);
    return followed;
  }

  async #close(id) {
    const followed = this.#followed.get(id);
    this.#followed.delete(id);
    clearTimeout(followed?.idle);
    if (followed?.transcript.records.length) await followed.transcript.ask("close");
  }
}

class Followed {
  #target;
  #cursor;
  #reading = Promise.resolve();

  constructor(target, transcript) {
    this.#target = target;
    this.transcript = transcript;
  }

  /** One read at a time, or parallel tools would add the same records twice. */
  catchUp() {
    const read = () => this.#read();
    return (this.#reading = this.#reading.then(read, read));
  }

  /** Stands in for a header that the host has not written. */
  ensureHeader() {
    const { records } = this.transcript;
    if (records.length) return;
    const timestamp = new Date().toISOString();
    records.push({ type: "session", id: this.#target.sessionId, timestamp, cwd: this.#workspace });
  }

  get #workspace() {
    return shared.api.runtime.agent.resolveAgentWorkspaceDir(shared.api.config, this.#target.agentId);
  }

  async #read() {
    for (let more = true; more; ) {
      const page = await this.#page();
      if (!page?.cursor) return;
      if (page.requiredBytes) throw new Error("one of its records is over 64 MiB");
      if (page.kind === "reset" || !this.#cursor) this.transcript.restart([]);
      for (const { event } of page.events ?? []) {
        if (event.type !== "session") this.ensureHeader();
        // A session that opens with a command is given the gateway's own folder, which is no project.
        const misplaced = event.type === "session" && event.cwd === process.cwd();
        this.transcript.records.push(misplaced ? { ...event, cwd: this.#workspace } : event);
      }
      this.#cursor = page.cursor;
      more = page.kind === "reset" || page.hasMore;
    }
  }

  async #page() {
    try {
      return await readSessionTranscriptRawDelta({ ...this.#target, ...LARGEST_PAGE, cursor: this.#cursor });
    } catch (error) {
      // A retry may read only up to the turn's prompt, and the first attempt has read past it.
      if (error.name !== "SessionTranscriptReadFenceError") throw error;
    }
  }
}

function entryOf(sessionKey, agentId = parseAgentSessionKey(sessionKey)?.agentId) {
  return sessionKey ? shared.api.runtime.agent.session.getSessionEntry({ agentId, sessionKey }) : undefined;
}

/** The tokens of the host's system prompt and tools, which it reports only after a turn. */
export function overheadOf({ sessionKey }) {
  const { systemPrompt, tools } = entryOf(sessionKey)?.systemPromptReport ?? {};
  const sizes = (tools?.entries ?? []).map((tool) => tool.summaryChars + tool.schemaChars + TOOL_FRAME_CHARS);
  return Math.ceil(sizes.reduce((sum, size) => sum + size, systemPrompt?.chars ?? 0) / 4) || 0;
}

/** The host promises that an incognito session never reaches the disk. */
function targetOf(where) {
  const { sessionKey, storePath, ...given } = { ...where, ...where.sessionTarget };
  if (!sessionKey || isIncognitoSessionKey(sessionKey)) return undefined;
  const agentId = given.agentId ?? parseAgentSessionKey(sessionKey)?.agentId;
  const sessionId = given.sessionId ?? entryOf(sessionKey, agentId)?.sessionId;
  return sessionId && { agentId, sessionKey, sessionId, storePath };
}

function listingOf({ agentId, sessionKey, sessionId }) {
  const entry = entryOf(sessionKey, agentId);
  const { spawnedBy, parentSessionKey, previousSessionId } = entry?.sessionId === sessionId ? entry : {};
  const parent = entryOf(parentSessionKey ?? spawnedBy);
  return { session: sessionId, key: sessionKey, spawned_by: parent?.sessionId, previous: previousSessionId };
}
