const fs = require("node:fs");
const path = require("node:path");

const input = (name) => process.env[`INPUT_${name.toUpperCase()}`] ?? "";

function filesAt(place) {
  if (!fs.existsSync(place)) return [];
  if (fs.statSync(place).isFile()) return [place];
  return fs.readdirSync(place).flatMap((name) => filesAt(path.join(place, name)));
}

async function upload() {
  const place = path.resolve(input("path"));
  const files = filesAt(place);
  if (files.length === 0) {
    process.exitCode = input("if-no-files-found") === "error" ? 1 : 0;
    return;
  }
  const { DefaultArtifactClient } = require("@actions/artifact");
  const root = files[0] === place ? path.dirname(place) : place;
  const { id } = await new DefaultArtifactClient().uploadArtifact(input("name"), files, root);

  const { GITHUB_SERVER_URL, GITHUB_REPOSITORY, GITHUB_RUN_ID, GITHUB_OUTPUT, STANDIN_JOURNAL } = process.env;
  const url = `${GITHUB_SERVER_URL}/${GITHUB_REPOSITORY}/actions/runs/${GITHUB_RUN_ID}/artifacts/${id}`;
  fs.appendFileSync(GITHUB_OUTPUT, `artifact-url=${url}\n`);
  fs.appendFileSync(STANDIN_JOURNAL, `upload ${input("name")} ${input("retention-days")}`.trim() + "\n");
}

upload();
