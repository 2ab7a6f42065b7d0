// The plugin's config, out of all of DSH's patches. `install/dsh.py` reads the files in the same way.
//
// DSH applies a profile's patch before the home patch that inserts our row, so it drops that override. And a
// patch that it does apply replaces the whole config, with the command that starts the engine.

import { join } from "node:path";

const ID = "evolve";
const isTable = (value) => value?.constructor === Object;

function overlaid(under, over) {
  if (!isTable(under) || !isTable(over)) return over;
  const changed = Object.entries(over).map(([key, value]) => [key, overlaid(under[key], value)]);
  return { ...under, ...Object.fromEntries(changed) };
}

/** `config` and `disabled` of our row under its overrides, key by key. `given` is what DSH made of them. */
export async function mergedRow(ctx, given) {
  const profile = ctx.get("profileContext");
  if (!profile) return { config: given };
  // Only DSH's own reader knows `!!js`.
  const { loadOptionalPatches } = await ctx.loader.import("@deepseek-ai/dsh-app-boot");
  const { interpolate } = await ctx.loader.import("@deepseek-ai/cordis-plugin-loader");
  const files = [profile.patchPath, join(profile.home, "cordis.patch.yml")];
  const patches = [...files.flatMap((file) => loadOptionalPatches("dsh", file) ?? []), ...profile.overlays];
  const rows = [...patches.flatMap(({ insert }) => insert ?? []), ...patches.filter(({ insert }) => !insert)];
  const merged = { config: given ?? {} };
  for (const { id, config, disabled = merged.disabled } of rows) {
    if (id !== ID) continue;
    merged.config = overlaid(merged.config, interpolate(ctx, config) ?? {});
    merged.disabled = interpolate(ctx, disabled);
  }
  return merged;
}
