// Builds the page into ../dist. With --check it only says whether ../dist is current.
import { mkdir, readdir, readFile, writeFile } from "node:fs/promises";
import { build } from "esbuild";

const { dependencies } = JSON.parse(await readFile("package.json", "utf8"));

/** The licences of the libraries that are bundled ask that their notices go along. */
async function notice(name) {
  const folder = `node_modules/${name}`;
  const file = (await readdir(folder)).find((file) => /^licen[cs]e/i.test(file));
  return `${name}\n\n${(await readFile(`${folder}/${file}`, "utf8")).trim()}`;
}
const notices = await Promise.all(Object.keys(dependencies).map(notice));

const { outputFiles } = await build({
  entryPoints: { app: "src/main.tsx", index: "src/index.html", icon: "src/icon.svg" },
  loader: { ".html": "copy", ".svg": "copy" },
  outdir: "../dist",
  bundle: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox128", "safari17.5"],
  legalComments: "none",
  footer: { js: `/*\n${notices.join("\n\n---\n")}\n*/` },
  write: false,
});

await mkdir("../dist", { recursive: true });
for (const { path, text } of outputFiles) {
  if (!process.argv.includes("--check")) {
    await writeFile(path, text);
  } else if ((await readFile(path, "utf8").catch(() => "")) !== text) {
    console.error(`${path} is not what its source builds to; run \`make page\``);
    process.exitCode = 1;
  }
}
