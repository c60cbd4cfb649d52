// Loaded into every Node process of a check. If that is Jest, Vitest or Mocha, it asks for a JSON report
// in the folder above this file, for spar.
"use strict";

const fs = require("fs");
const path = require("path");

// Set for a runner's children, so that a suite which a test starts is not taken for the project's.
const RUNNING = "SPAR_NODE_TESTS_RUNNING";
// The names of the only files whose tests are to run.
const ONLY = "SPAR_ONLY_NODE";
const only = (process.env[ONLY] || "").split(" ").filter(Boolean);
// The titles of the only tests in those files that are to run, as JSON.
const TITLES = "SPAR_ONLY_TITLES";
const FAIL_FAST = "SPAR_FAIL_FAST";
const failsFast = Boolean(process.env[FAIL_FAST]);

/**
 * @param {string} script
 * @param {string[]} args
 * @returns {string[] | undefined} The flags to add, if the script is a test runner.
 */
function flagsFor(script, args) {
  /** @type {(runner: string) => string} */
  const report = (runner) => path.join(__dirname, "..", `${runner}-${Date.now()}-${process.pid}`);
  /** @type {(flag: RegExp) => boolean} */
  const has = (flag) => args.some((arg) => flag.test(arg));
  if (/\/jest(\.js)?$|\/react-scripts\/scripts\/test\.js$/.test(script)) {
    return has(/^--(json|output-?file)/i) ? [] : ["--json", `--outputFile=${report("jest")}`];
  }
  if (/\/vitest(\.mjs)?$/.test(script)) {
    if (has(/^--output-?file|^(bench|list|init)$|^--reporter=json$/i)) return [];
    const shown = has(/^--reporter/) ? [] : ["--reporter=default"];
    return [...shown, "--reporter=json", `--outputFile.json=${report("vitest")}`];
  }
  if (/\/_?mocha(\.js)?$/.test(script)) return ["--require", path.join(__dirname, "mocha.cjs")];
  return undefined;
}

/**
 * @param {boolean} isMocha
 * @returns {string[]} The flag that picks tests by their titles, unless the command picks some itself.
 */
function titleFlags(isMocha) {
  if (!process.env[TITLES] || process.argv.some((arg) => /^(-[tgf]$|--f?grep|--test-?name-?pattern)/i.test(arg))) return [];
  /** @type {string[]} */
  const titles = JSON.parse(process.env[TITLES]);
  const pattern = titles.map((title) => title.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")).join("|");
  return [`--${isMocha ? "grep" : "testNamePattern"}=(${pattern})`];
}

const flags = process.env[RUNNING] ? undefined : flagsFor(process.argv[1] || "", process.argv.slice(2));
if (flags) {
  process.env[RUNNING] = "1";
  const isMocha = flags[0] === "--require";
  if (failsFast && !process.argv.some((arg) => /^(--bail|-b$)/.test(arg))) flags.push(isMocha ? "--bail" : "--bail=1");
  if (isMocha) process.env.SPAR_ONLY_MOCHA = only.join(" ");
  if (only.length > 0 && flags.some((flag) => flag.includes("json"))) {
    const allowsNone = process.argv.some((arg) => /^--pass-?with-?no-?tests/i.test(arg));
    flags.push(...only, ...(allowsNone ? [] : ["--passWithNoTests"]));
  }
  flags.push(...titleFlags(isMocha));
  const end = process.argv.indexOf("--", 2);
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...flags);
  delete process.env[ONLY];
  delete process.env[TITLES];
  delete process.env[FAIL_FAST];
} else if (process.env.NODE_TEST_CONTEXT && process.argv[1]) {
  // `node --test` starts a process for each file. Those that a test starts must not end here.
  delete process.env[ONLY];
  delete process.env[FAIL_FAST];
  if (only.length > 0 && !only.includes(path.basename(process.argv[1]))) process.exit(0);
  if (failsFast) {
    const failed = path.join(__dirname, "failed");
    if (fs.existsSync(failed)) process.exit(0);
    process.on("exit", (code) => code === 0 || fs.writeFileSync(failed, ""));
  }
}
