// evolve as OpenClaw's context engine.

export default {
  id: "evolve",
  register(api) {
    api.registerContextEngine("evolve", () => ({
      info: { id: "evolve", name: "evolve" },
      ingest: async () => ({ ingested: false }),
      assemble: async ({ messages }) => ({ messages, estimatedTokens: 0 }),
      compact: async () => ({ ok: true, compacted: false }),
    }));
  },
};
