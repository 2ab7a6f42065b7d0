// The benchmark's tab in DSH's web page. The browser runs this file, and dsh-routes.js answers it.

window.__ModuleLoader__.load({
  id: "evolve-memory",
  factory(require) {
    const { createElement: h, useEffect, useState } = require("react");

    const POLL_MS = 500;
    const LIMITS = {
      max_input_tokens: "Input tokens",
      max_turns: "Model calls",
      max_tool_calls: "Tool calls",
      max_seconds: "Seconds",
    };
    const FILES = {
      json: ["Report", "application/json"],
      svg: ["Chart", "image/svg+xml"],
      csv: ["Ledger", "text/csv"],
    };
    // Colours derive from the text's own, and so follow the page's theme.
    const STYLE = `.evolve-tab {
      --rule: 1px solid color-mix(in srgb, currentColor 18%, transparent);
      box-sizing: border-box; width: 100%; height: 100%; overflow: auto; font-size: 14px;
      padding: 20px max(20px, 50% - 440px) 160px;
      h3 { margin: 24px 0 8px; font-size: 16px; }
      form { display: flex; flex-wrap: wrap; align-items: end; gap: 12px; }
      label { display: grid; gap: 4px; }
      input { width: 8em; }
      select, button, input {
        padding: 6px 12px; border: var(--rule); border-radius: 8px;
        background: none; color: inherit; font: inherit;
      }
      details { flex-basis: 100%; }
      details > div { display: flex; flex-wrap: wrap; gap: 12px; margin-top: 8px; }
      summary { cursor: pointer; }
      progress { width: 100%; }
      a { margin-right: 16px; color: inherit; }
      h4 { margin: 20px 0 4px; }
      pre { margin: 8px 0; padding: 8px 0; border: var(--rule); border-radius: 8px; white-space: pre-wrap; }
      pre > * { display: block; padding: 0 12px; text-decoration: none; overflow-wrap: anywhere; }
      del { background: color-mix(in srgb, red 16%, transparent); }
      ins { background: color-mix(in srgb, green 20%, transparent); }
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

    function Choice({ label, name, options, none }) {
      const offered = options.map((option) => h("option", { key: option }, option));
      return h("label", null, label, h("select", { name }, none && h("option", { value: "" }, none), offered));
    }

    function Limits({ limits }) {
      const field = ([name, label]) =>
        h("label", null, label, h("input", { name, type: "number", placeholder: limits[name] }));
      const fields = h("div", null, ...Object.entries(LIMITS).map(field));
      return h("details", null, h("summary", null, "Limits for each arm"), fields);
    }

    function Table({ label, rows: [headings, ...rows] }) {
      const row = (tag, cells) => h("tr", null, ...cells.map((cell) => h(tag, null, cell)));
      const body = h("tbody", null, ...rows.map((cells) => row("td", cells)));
      return h("table", { "aria-label": label }, h("thead", null, row("th", headings)), body);
    }

    function Trial({ which, similarity, diff, ledger }) {
      const line = (text) => h({ "-": "del", "+": "ins" }[text[0]] ?? "span", null, `${text[0]} ${text.slice(1)}`);
      const alike = `They are ${Math.round(similarity * 100)}% alike.`;
      const key = diff ? "− is only in the off arm's, and + only in the on arm's." : "The run kept no text.";
      return h(
        "section",
        null,
        h("h4", null, `The answers${which}`),
        h("small", null, similarity === null ? "Not both arms gave an answer." : `${alike} ${key}`),
        diff?.length > 0 && h("pre", { "aria-label": "Diff" }, ...diff.map(line)),
        h("h4", null, `Compressions${which}`),
        ledger.length > 1 ? h(Table, { label: "Ledger", rows: ledger }) : h("small", null, "None is on record."),
      );
    }

    const address = (type, text) => `data:${type};charset=utf-8,${encodeURIComponent(text)}`;

    function Report({ title, verdict, warnings, measures, chart, arms, trials, files }) {
      const link = ([download, text]) => {
        const [what, type] = FILES[download.split(".").at(-1)];
        return h("a", { download, href: address(type, text) }, what);
      };
      const which = (index) => (trials.length > 1 ? `, trial ${index + 1}` : "");
      return h(
        "article",
        null,
        h("h3", null, verdict),
        h("small", null, title),
        ...warnings.map((warning) => h("p", null, warning)),
        h("p", null, "Download: ", ...Object.entries(files).map(link)),
        h(Table, { label: "Measures", rows: [["Arm", ...arms], ...measures] }),
        ...trials.map((trial, index) => h(Trial, { ...trial, which: which(index) })),
        // As an image, an SVG can run nothing.
        h("img", { alt: "The run as a chart", src: address("image/svg+xml", chart) }),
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
        const limits = Object.fromEntries(Object.keys(LIMITS).map((name) => [name, chosen[name] || null]));
        call(job?.running ? "cancel" : "start", { session, ...chosen, limits }).then(setJob, fail);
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
            h(Choice, { label: "Against", name: "against", options: listed.reducers, none: "no compression" }),
            h("button", null, job?.running ? "Cancel" : "Start"),
            h(Limits, listed),
          ),
        listed && h("small", null, `${listed.model} does the task twice, and you are billed for both.`),
        h("p", { role: "status" }, problem ?? status),
        job?.running && h("progress", { "aria-label": "Arms finished", value: job.share ?? 0 }),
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
