// Builds static/dist, which the server sends and the wheel ships.
import { readdir, readFile, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";

const outdir = "static/dist";
await rm(outdir, { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: [
    ...["pages", "workspace", "review", "data", "dashboard", "placing", "reference"].map(
      (name) => `static/js/${name}.js`,
    ),
    "static/css/style.css",
    "static/icon.svg",
  ],
  entryNames: "[name]",
  loader: { ".svg": "copy" },
  bundle: true,
  splitting: true,
  minify: true,
  format: "esm",
  target: "es2022",
  metafile: true,
  outdir,
});

// The bundled libraries' licences ask to travel with their code.
const folders = Object.keys(metafile.inputs).flatMap(
  (input) => input.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? [],
);
const notices = [];
for (const folder of new Set(folders)) {
  for (const file of await readdir(folder)) {
    if (/^licen[cs]e/i.test(file)) {
      const name = folder.split("node_modules/").at(-1);
      notices.push(`== ${name} ==\n\n${await readFile(`${folder}/${file}`, "utf8")}`);
    }
  }
}
await writeFile(`${outdir}/licences.txt`, notices.join("\n\n"));
