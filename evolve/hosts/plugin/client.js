// The plugins' side of `evolve serve`; schemas/sidecar.schema.json has the methods.
// Nothing here throws or rejects. A request that fails gives undefined, and the host goes on without evolve.

import { AsyncResource } from "node:async_hooks";
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { createInterface } from "node:readline";

/** The recall tools, each with `name`, `description` and `parameters`. */
export const tools = JSON.parse(readFileSync(new URL("./tools.json", import.meta.url), "utf8"));

const TURN_MS = 10_000;
/** Methods that no turn waits for, or that are expected to wait for a model. */
const SLOW_MS = {
  call: 150_000,
  compact: 150_000,
  runs: 150_000,
  explore: 900_000,
  maintain: 900_000,
  bench: 3_600_000,
  command: 3_600_000,
};
/** A child that is this far behind with an answer is taken to hang. */
const HUNG_MS = 120_000;
/** After so long without trouble, another outage is news again. */
const RECOVERED_MS = 600_000;
const EXIT_MS = 20_000;
/** When the host exits, a child that is this far behind cannot be trusted to follow it. */
const ABANDONED_MS = 3000;
const GOING_ON = ". The agent goes on without it, and it catches up later. See `evolve doctor`.";

/** The host's keys are none of the child's business. */
function environment() {
  const secret = (name) => /KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL/i.test(name) && !/^(EVOLVE|LCM)_/.test(name);
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !secret(name)));
}

/** One run of `evolve serve`. */
class Child {
  #process;
  #waiting = new Map();
  #count = 0;
  #errors = "";
  #tell;
  #leaving = false;
  #gone = Promise.withResolvers();
  alive = true;

  constructor(command, tell) {
    this.#tell = tell;
    const [program, ...args] = command;
    const child = spawn(program, [...args, "serve"], { env: environment(), windowsHide: true });
    this.#process = child;
    child.on("error", (error) => this.#ended(`could not be started (${error.message})`));
    child.on("close", (code, signal) => this.#ended(`stopped (${signal ?? `exit code ${code}`})`));
    child.stdin.on("error", () => {}); // `close` follows
    child.stderr.on("data", (data) => (this.#errors = (this.#errors + data).slice(-2000)));
    createInterface({ input: child.stdout }).on("line", (line) => this.#receive(line));
    // The child never keeps the host running. It leaves when its input ends.
    for (const handle of [child, child.stdin, child.stdout, child.stderr]) handle.unref?.();
    process.on("exit", this.#killIfHung);
  }

  #killIfHung = () => {
    const hung = ({ method, since }) => !SLOW_MS[method] && Date.now() - since > ABANDONED_MS;
    if ([...this.#waiting.values()].some(hung)) this.kill();
  };

  /** Resolves to the reply, which has `result` or `error`, or to undefined if the child ends first. */
  send(method, params, serve) {
    if (!this.alive) return Promise.resolve();
    const id = ++this.#count;
    const { promise, resolve } = Promise.withResolvers();
    this.#waiting.set(id, { resolve, serve, method, since: Date.now() });
    this.#write({ id, method, params });
    return promise;
  }

  kill() {
    this.#process.kill("SIGKILL");
  }

  async stop() {
    this.#leaving = true;
    this.#process.stdin.end();
    const timer = setTimeout(() => this.kill(), EXIT_MS);
    await this.#gone.promise;
    clearTimeout(timer);
  }

  #write(message) {
    const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
    this.#process.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message }, wellFormed)}\n`);
  }

  async #receive(line) {
    let message;
    try {
      message = JSON.parse(line);
      const { id, method, params } = message;
      if (method === "notice") return this.#tell(params.text);
      if (method) {
        const result = await this.#waiting.get(params.request).serve(method, params);
        return this.#write({ id, result });
      }
      this.#waiting.get(id)?.resolve(message);
      this.#waiting.delete(id);
    } catch (error) {
      const refusal = { code: -32000, message: String(error?.message) };
      if (message?.method) this.#write({ id: message.id, error: refusal });
    }
  }

  #ended(how) {
    if (!this.alive) return;
    this.alive = false;
    process.off("exit", this.#killIfHung);
    const reason = this.#errors.trim().split("\n").at(-1);
    if (!this.#leaving) this.#tell(`its engine ${how}${reason && `: ${reason}`}`, { outage: true });
    for (const { resolve } of this.#waiting.values()) resolve();
    this.#gone.resolve();
  }
}

/** Starts the child on first use, and again after it has ended. */
export class Engine {
  #host;
  #config;
  #say;
  #told = new Set();
  #child;
  #failures = 0;
  #retryAt = 0;
  #troubledAt = 0;

  /** `config` is the plugin's entry in the host's configuration. `say(text)` reaches the user. */
  constructor(host, config, say) {
    this.#host = host;
    this.#config = config ?? {};
    this.#say = say;
  }

  get timeout() {
    return Number(this.#config.timeoutMs) || TURN_MS;
  }

  /** Each thing is said once, and so is an outage, whatever forms it takes. */
  tell = (text, { outage = false } = {}) => {
    const topic = outage || text;
    if (outage) this.#troubledAt = Date.now();
    if (this.#told.has(topic)) return;
    this.#told.add(topic);
    const next = outage ? GOING_ON : "";
    try {
      this.#say(`evolve: ${text}${next}`);
    } catch {} // there is nowhere else to say it
  };

  /** The running child, or undefined while one that keeps failing is left alone. */
  child() {
    if (this.#child?.alive) return this.#child;
    if (Date.now() < this.#retryAt) return undefined;
    // The first restart is at once, and later ones come ever more rarely.
    this.#retryAt = Date.now() + (this.#failures && Math.min(1000 * 2 ** this.#failures, 300_000));
    this.#failures += 1;
    try {
      const child = (this.#child = new Child([this.#config.command ?? "evolve"].flat(), this.tell));
      child.send("initialize", { host: this.#host, config: this.#config }).then((reply) => {
        if (!reply?.error) return;
        this.tell(reply.error.message, { outage: true });
        child.stop();
      });
      return child;
    } catch (error) {
      this.tell(`its engine could not be started (${error.message})`, { outage: true });
    }
  }

  answered() {
    this.#failures = this.#retryAt = 0;
    if (Date.now() - this.#troubledAt > RECOVERED_MS) this.#told.delete(true);
  }

  /** Ends every session's task, and waits for the child to leave. */
  async stop() {
    const child = this.#child;
    this.#child = undefined;
    if (child?.alive) await child.stop();
  }
}

/** One session of the host. Add its records to `records`; each request first sends those that are new. */
export class Transcript {
  records = [];
  #engine;
  #about;
  #child;
  #sent = 0;
  #overdue = 0;

  /** `about` has `session`, and any of `key`, `spawned_by` and `previous`. */
  constructor(engine, about) {
    this.#engine = engine;
    this.#about = about;
  }

  /** Resolves once the engine has stored the records so far, or has failed to. */
  async flush() {
    const sending = this.#send();
    if (sending) await this.#await(sending, "record");
  }

  /** `serve(method, params)` answers what the engine asks in return, such as `chat`. */
  async ask(method, params = {}, serve = () => Promise.reject(new Error("this host cannot do that"))) {
    this.#send();
    // An answer that comes too late to be used must not be asked for: the engine would log it as shown.
    if (!this.#child || this.#overdue) return undefined;
    // Bound, because a host may let only the call that is under way use its model.
    const { session } = this.#about;
    return this.#await(this.#child.send(method, { ...params, session }, AsyncResource.bind(serve)), method);
  }

  /** The host has rewritten its transcript. */
  restart(records) {
    this.records = records;
    this.#sent = 0;
  }

  #send() {
    const child = this.#engine.child();
    if (child !== this.#child) [this.#child, this.#sent] = [child, 0];
    if (!child || this.#sent === this.records.length) return undefined;
    const position = this.#sent;
    this.#sent = this.records.length;
    const sending = child.send("record", { ...this.#about, position, records: this.records.slice(position) });
    sending.then((reply) => reply?.error && (this.#sent = 0));
    return sending;
  }

  async #await(replying, method) {
    if (this.#overdue) return undefined;
    const [engine, child] = [this.#engine, this.#child];
    const limit = SLOW_MS[method] ?? engine.timeout;
    const late = Promise.withResolvers();
    const timer = setTimeout(() => late.resolve("late"), limit);
    const reply = await Promise.race([replying, late.promise]);
    clearTimeout(timer);
    if (reply === "late") {
      engine.tell(`its engine did not answer within ${limit / 1000} s`, { outage: true });
      this.#overdue += 1;
      const hung = setTimeout(() => child.kill(), HUNG_MS).unref();
      replying.then(() => (clearTimeout(hung), (this.#overdue -= 1)));
    } else if (reply?.error) engine.tell(reply.error.message, { outage: true });
    else if (reply) engine.answered();
    return reply?.result;
  }
}
