// What the benchmark's tab calls, in DSH's web profile. DSH checks the cookie and the origin of each request.

import { sessionRoute } from "./dsh-lent.js";

export function serveTab(ctx, askFor, unavailable) {
  /** The latest run. It outlives the request that starts it, and the page. */
  let job = { running: false };
  let stopping;

  async function agentOf(session) {
    if (typeof session !== "string") throw new Error("The request names no session.");
    const { agent, error } = await ctx.sessionController.resolveAgent(session);
    if (error) throw error;
    return agent;
  }

  const routes = {
    async runs({ session, run }) {
      const agent = await agentOf(session);
      const listed = await askFor({ agent }, "runs", { run: run ? String(run) : null });
      if (!listed) throw new Error(unavailable);
      return { ...listed, model: sessionRoute(agent).model };
    },

    async start({ session, scenario, reducer, against, limits }) {
      const agent = await agentOf(session);
      if (job.running) throw new Error("A benchmark is running already. Wait for it, or cancel it.");
      job = { running: true, step: "starting" };
      stopping = new AbortController();
      const progress = (step, share) => Object.assign(job, { step, share });
      const lent = { agent, signal: stopping.signal, progress };
      const { model } = sessionRoute(agent);
      // The engine's refusal of a request would count as an outage, so it gets the types that it expects.
      const asked = {
        scenario: String(scenario),
        reducer: String(reducer),
        against: against ? String(against) : null,
        limits: { ...limits },
        model,
      };
      askFor(lent, "bench", asked).then((ended = { failure: unavailable }) => {
        stopping.abort(); // a run that is no longer waited for must not go on spending
        job = { running: false, ...ended };
      });
      return job;
    },

    job: () => job,

    cancel() {
      stopping?.abort();
      return job;
    },
  };

  ctx.effect(() => routes.cancel);
  for (const [name, answer] of Object.entries(routes)) {
    async function fetch(request) {
      try {
        return Response.json(await answer(await request.json()));
      } catch (error) {
        return Response.json({ error: error.message }, { status: 400 });
      }
    }
    // None is a GET, since naming a stored session makes DSH resume it.
    const route = { path: `/api/evolve.${name}`, methods: ["POST"], requestBody: "buffered", fetch };
    ctx.effect(() => ctx.connection.fetch.register(route));
  }
}
