// node build.mjs KEY: bundles services/KEY into dist/KEY.zip.
import { mkdirSync, writeFileSync } from "node:fs";
import { buildSync } from "esbuild";
import { zipSync } from "fflate";

const key = process.argv[2];
const [bundle] = buildSync({
  entryPoints: [`services/${key}/index.ts`],
  bundle: true,
  platform: "node",
  target: "node26",
  write: false,
}).outputFiles;

mkdirSync("dist", { recursive: true });
// With a fixed time, the same code gives the same zip, and so publishes no new version.
writeFileSync(`dist/${key}.zip`, zipSync({ "index.js": bundle.contents }, { mtime: "2000-01-01T00:00:00" }));
