// The benchmark's tab in DSH's web page. The browser runs this file, and dsh-routes.js answers it.

window.__ModuleLoader__.load({
  id: "evolve-memory",
  factory(require) {
    const { createElement: h, useEffect, useState } = require("react");

    const POLL_MS = 500;
    // Colours derive from the text's own, and so follow the page's theme.
    const STYLE = `.evolve-tab {
      --rule: 1px solid color-mix(in srgb, currentColor 18%, transparent);
      box-sizing: border-box; width: 100%; height: 100%; overflow: auto; font-size: 14px;
      padding: 20px max(20px, 50% - 440px) 160px;
      h3 { margin: 24px 0 8px; font-size: 16px; }
      form { display: flex; flex-wrap: wrap; align-items: end; gap: 12px; }
      label { display: grid; gap: 4px; }
      select, button {
        padding: 6px 12px; border: var(--rule); border-radius: 8px;
        background: none; color: inherit; font: inherit;
      }
      option { background: Canvas; color: CanvasText; }
      small { display: block; margin: 4px 0; font-size: 13px; opacity: 0.7; }
      table { width: 100%; margin: 12px 0; border-collapse: collapse; font-variant-numeric: tabular-nums; }
      th, td { padding: 4px 0; border-bottom: var(--rule); text-align: right; }
      tr > :first-child { text-align: left; font-weight: normal; }
      img { max-width: 100%; border: var(--rule); border-radius: 8px; }
      nav { max-height: 220px; overflow: auto; }
      nav button { display: block; width: 100%; margin: 6px 0; text-align: left; cursor: pointer; }
      [aria-current="true"] { border-color: currentColor; }
    }`;

    async function call(name, given = {}) {
      const headers = { "content-type": "application/json" };
      const body = JSON.stringify(given);
      const reply = await fetch(`api/evolve.${name}`, { method: "POST", headers, body });
      if (reply.ok) return reply.json();
      throw new Error(reply.status === 400 ? (await reply.json()).error : `DSH answered ${reply.status}.`);
    }

    function Choice({ label, name, options }) {
      const offered = options.map((option) => h("option", { key: option }, option));
      return h("label", null, label, h("select", { name }, offered));
    }

    function Report({ title, verdict, warnings, measures, chart }) {
      const row = (tag, cells) => h("tr", null, ...cells.map((cell) => h(tag, null, cell)));
      return h(
        "article",
        null,
        h("h3", null, verdict),
        h("small", null, title),
        ...warnings.map((warning) => h("p", null, warning)),
        h(
          "table",
          null,
          h("thead", null, row("th", ["Compression", "off", "on"])),
          h("tbody", null, ...measures.map((cells) => row("td", cells))),
        ),
        // As an image, an SVG can run nothing.
        h("img", { alt: "The run as a chart", src: `data:image/svg+xml,${encodeURIComponent(chart)}` }),
      );
    }

    function Earlier({ runs, shown, pick }) {
      const item = ({ id, title, verdict }) =>
        h(
          "button",
          { key: id, "aria-current": id === shown?.id, onClick: () => pick(id) },
          h("small", null, title),
          verdict,
        );
      return h("nav", { "aria-label": "Runs" }, runs.length ? runs.map(item) : "There are no runs yet.");
    }

    function Tab({ session }) {
      const [job, setJob] = useState();
      const [listed, setListed] = useState();
      const [picked, pick] = useState();
      const [problem, setProblem] = useState();
      const fail = (error) => setProblem(error.message);

      useEffect(() => {
        if (job && !job.running) return undefined;
        const again = () => setJob({ ...job, step: "DSH is not answering" });
        const timer = setTimeout(() => call("job").then(setJob, again), job ? POLL_MS : 0);
        return () => clearTimeout(timer);
      }, [job]);

      const run = picked ?? job?.run;
      useEffect(() => {
        let wanted = true;
        call("runs", { session, run }).then((answer) => wanted && setListed(answer), fail);
        return () => void (wanted = false);
      }, [session, run, job?.run]);

      function submit(event) {
        event.preventDefault();
        setProblem(undefined);
        pick(undefined);
        const chosen = Object.fromEntries(new FormData(event.target));
        call(job?.running ? "cancel" : "start", { session, ...chosen }).then(setJob, fail);
      }

      const status = job?.running ? `Running: ${job.step}` : (job?.failure ?? (!listed && "Reading…"));
      return h(
        "div",
        { className: "evolve-tab" },
        h("style", null, STYLE),
        listed &&
          h(
            "form",
            { onSubmit: submit },
            h(Choice, { label: "Scenario", name: "scenario", options: listed.scenarios }),
            h(Choice, { label: "Reducer", name: "reducer", options: listed.reducers }),
            h("button", null, job?.running ? "Cancel" : "Start"),
          ),
        listed && h("small", null, `${listed.model} does the task twice, and you are billed for both.`),
        h("p", { role: "status" }, problem ?? status),
        listed && h(Earlier, { ...listed, pick }),
        listed?.shown && h(Report, listed.shown),
      );
    }

    const view = { name: "conversation.view", id: "evolve-benchmark", order: 50, label: () => "Benchmark" };
    return {
      inject: ["slots"],
      apply(ctx) {
        const inject = (session) => ({ session });
        ctx.slots.inject(view.name, () => ctx.slots.register({ ...view, inject }, Tab));
      },
    };
  },
});
