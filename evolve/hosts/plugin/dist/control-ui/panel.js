// The context explorer, as a session panel in OpenClaw's Control UI.
// This is source, not a build: OpenClaw serves browser code only from a folder under dist/.
// It runs with the operator's rights, so stored text goes in as text nodes and never as HTML.

const KINDS = {
  system: "System",
  summary: "Summary",
  notes: "Notes",
  injection: "Injected",
  user: "User",
  assistant: "Agent",
  tool: "Result",
};

function el(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

const count = (number) => number.toLocaleString("en");
const button = (label, onclick) => el("button", { type: "button", className: "btn btn--sm", onclick }, label);
const key = (kind) => el("span", { className: `evolve-key evolve-${kind}` }, KINDS[kind] ?? kind);

function costs(byKind) {
  const sizes = Object.entries(byKind);
  if (!sizes.length) return undefined;
  const share = ([kind, size]) => el("i", { className: `evolve-${kind}`, style: `flex-grow: ${size}` });
  const figure = ([kind, size]) => el("span", {}, key(kind), " ", el("b", {}, count(size)));
  const stack = el("div", { className: "evolve-stack" }, ...sizes.map(share));
  return el("div", {}, stack, el("p", { className: "evolve-legend" }, ...sizes.map(figure)));
}

function passage({ label, text }) {
  return el("section", {}, el("h4", {}, label), el("pre", { tabIndex: 0 }, text));
}

function row({ kind, id, tokens, text, reduced }, open) {
  const cells = [
    key(kind),
    el("span", { className: "evolve-line" }, reduced && el("em", {}, "reduced"), text || "(no text)"),
    el("span", { className: "evolve-tokens" }, count(tokens)),
  ];
  const className = "evolve-row";
  if (id) return el("button", { type: "button", className, onclick: () => open(id) }, ...cells);
  return el("details", {}, el("summary", { className }, ...cells), el("pre", { tabIndex: 0 }, text));
}

function mount(container, { host, props: { sessionKey, agentId }, signal }) {
  const root = el("div", { className: "evolve-panel", tabIndex: -1 }, "Reading…");
  container.append(root);
  let latest;

  async function read(payload) {
    try {
      const action = { pluginId: "evolve", actionId: "explore", sessionKey, agentId, payload };
      const { result, error } = await host.request("plugins.sessionAction", action);
      return result ?? { title: "Nothing to show", note: error };
    } catch (error) {
      return { title: "The gateway did not answer", note: error.message };
    }
  }

  /** `trail` leads from the context down to what is shown. */
  async function show(trail) {
    latest = trail;
    root.ariaBusy = "true";
    const here = trail.at(-1);
    const { title, note, by_kind: byKind = {}, passages = [], parts = [], more } = await read(here);
    if (signal.aborted || latest !== trail) return;
    const above = trail.slice(0, -1);
    const turn = (step) => () => show([...above, { ...here, page: here.page + step }]);
    const open = (id) => show([...trail, { id, page: 0 }]);
    const focused = root.contains(document.activeElement);
    const heading = [above.length && button("Back", () => show(above)), el("h3", {}, title)];
    const pager = [here.page && button("Previous page", turn(-1)), more && button("Next page", turn(1))];
    const sections = [
      el("header", {}, ...heading, button("Refresh", turn(0))),
      el("p", { className: "evolve-note" }, note),
      costs(byKind),
      passages.length && el("div", { className: "evolve-passages" }, ...passages.map(passage)),
      above.length && parts.length && el("h4", {}, "Made from"),
      parts.length && el("div", { className: "evolve-parts" }, ...parts.map((part) => row(part, open))),
      el("footer", {}, ...pager),
    ];
    root.replaceChildren(...sections.filter(Boolean));
    root.ariaBusy = "false";
    root.scrollTop = 0;
    if (focused) root.focus({ preventScroll: true });
  }

  show([{ id: null, page: 0 }]);
  return { dispose: () => root.remove() };
}

export default {
  id: "evolve",
  activate(host) {
    host.ui.registerPanel({ id: "context", label: "Context explorer", mount });
  },
};
