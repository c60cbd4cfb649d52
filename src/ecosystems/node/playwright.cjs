// One more reporter for Playwright. It writes a report in Jest's format into the folder above, for spar.
"use strict";

const fs = require("fs");
const path = require("path");

/**
 * @typedef {object} Test
 * @property {string} expectedStatus
 * @property {{status: string}[]} results
 * @property {{file: string}} location
 * @property {() => string} outcome
 * @property {() => string[]} titlePath The root, the project, the file, each group and the test.
 */

/** @param {Test} test */
function statusOf(test) {
  if (test.outcome() === "unexpected") return "failed";
  if (test.outcome() === "skipped") return "pending";
  return test.expectedStatus === "failed" ? "expected to fail" : "passed";
}

module.exports = class {
  /** @type {Test[]} */
  tests = [];
  partial = false;

  printsToStdio() {
    return false;
  }

  /**
   * @param {unknown} _config
   * @param {{allTests(): Test[]}} suite
   */
  onBegin(_config, suite) {
    this.tests = suite.allTests();
  }

  onError() {
    this.partial = true;
  }

  onEnd() {
    const testResults = this.tests.map((test) => {
      const [, project, , ...titles] = test.titlePath();
      const title = titles.pop();
      const result = { ancestorTitles: [project, ...titles], title, status: statusOf(test) };
      return { name: test.location.file, assertionResults: [result] };
    });
    const partial = this.partial || this.tests.some((test) => test.results.length === 0);
    const file = path.join(__dirname, "..", `playwright-${Date.now()}-${process.pid}`);
    fs.writeFileSync(file, JSON.stringify({ testResults, partial }));
  }
};
