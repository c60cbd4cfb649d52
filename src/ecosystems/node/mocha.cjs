// Mocha loads this through --require. It writes a report in Jest's format into the folder above, for spar.
"use strict";

const fs = require("fs");
const path = require("path");

/**
 * @typedef {{file?: string, type: string, titlePath(): string[]}} Test
 * @typedef {{file?: string, suites: Suite[], tests: Test[]}} Suite
 * @typedef {{total: number, on(event: string, listener: (test: Test) => void): void}} Runner
 */

/** @param {Runner} runner */
function record(runner) {
  /** @type {Map<string, object[]>} */
  const files = new Map();
  let ended = 0;
  for (const [event, status] of Object.entries({ pass: "passed", fail: "failed", pending: "pending" })) {
    runner.on(event, (test) => {
      const ancestorTitles = test.titlePath();
      const title = ancestorTitles.pop();
      const tests = files.get(test.file || "") || [];
      tests.push({ ancestorTitles, title, status });
      files.set(test.file || "", tests);
      if (test.type !== "hook") ended += 1;
    });
  }
  runner.on("end", () => {
    const testResults = [...files].map(([name, assertionResults]) => ({ name, assertionResults }));
    const report = { testResults, partial: ended < runner.total };
    fs.writeFileSync(path.join(__dirname, "..", `mocha-${Date.now()}-${process.pid}`), JSON.stringify(report));
  });
}

const loaded = Object.keys(require.cache).find((file) => /\/mocha\/lib\/mocha\.c?js$/.test(file));
// In parallel mode, each worker's results reach the main process too.
if (loaded && !process.env.MOCHA_WORKER_ID) {
  const { prototype } = require(loaded);
  const { run } = prototype;
  const only = (process.env.SPAR_ONLY_MOCHA || "").split(" ").filter(Boolean);
  /** @type {(part: Suite | Test) => boolean} */
  const isWanted = (part) => only.length === 0 || only.includes(path.basename(part.file || ""));
  /**
   * @this {{suite: Suite}}
   * @param {unknown[]} args
   */
  prototype.run = function (...args) {
    // A suite that a test starts is not the project's.
    prototype.run = run;
    this.suite.suites = this.suite.suites.filter(isWanted);
    this.suite.tests = this.suite.tests.filter(isWanted);
    const runner = run.apply(this, args);
    record(runner);
    return runner;
  };
}
