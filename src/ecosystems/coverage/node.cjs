// Loaded into every Node process of a check. It has V8 count which code runs, and writes the lines of
// the changed files as LCOV beside this file, for spar.
"use strict";

const childProcess = require("child_process");
const fs = require("fs");
const inspector = require("inspector");
const { SourceMap, syncBuiltinESMExports } = require("module");
const path = require("path");
const { fileURLToPath } = require("url");
const v8 = require("v8");
const threads = require("worker_threads");

/** @typedef {import("inspector").Profiler.ScriptCoverage} ScriptCoverage */
/** @typedef {{offset: number, file: string, line: number}} Word A word of a script, and where it was written. */

const { appendFileSync, rmSync, writeFileSync } = fs;
const [worktree, ...paths] = fs.readFileSync(path.join(__dirname, "wanted"), "utf8").split("\n");
const root = fs.realpathSync(worktree);
const wanted = new Set(paths.filter(Boolean).map((file) => path.join(root, file)));
/** @type {(file: string) => string} */
const stem = (file) => file.replace(/\.\w+$/, "");
const stems = new Set([...wanted].map(stem));
/** @type {(name: string) => void} */
const mark = (name) => writeFileSync(path.join(__dirname, name), "");
// It stays if this thread is killed before it has written what it ran.
const unfinished = `unseen-node-${process.pid}-${threads.threadId}`;

const session = new inspector.Session();
const { post } = inspector.Session.prototype;
/** @type {Map<string, Word[]>} By the id of each script that holds changed code. */
const scripts = new Map();
// Taking the counts resets them. So while the project measures coverage too, this only reads along.
let isShared = false;
const projectsFolder = process.env.NODE_V8_COVERAGE && path.resolve(process.env.NODE_V8_COVERAGE);

/**
 * A session with its own thread answers at once.
 * @param {string} method
 * @param {object} [params]
 * @returns {any}
 */
function ask(method, params) {
  let answer;
  Reflect.apply(post, session, [method, params, (/** @type {unknown} */ _, /** @type {unknown} */ it) => (answer = it)]);
  return answer;
}

/** @type {(address: string, from: string) => string} */
const fileAt = (address, from) =>
  address.startsWith("file:") ? fileURLToPath(address) : path.resolve(path.dirname(from), address.split("?")[0]);

/** @type {(address: string, script: string) => any} */
function readMap(address, script) {
  if (address.startsWith("data:")) return JSON.parse(Buffer.from(address.split(",")[1], "base64").toString());
  return JSON.parse(fs.readFileSync(fileAt(address, script), "utf8"));
}

/**
 * Whether each line of `source` is that of `file`, less any types. A loader may put its own code before and after it.
 * @param {string} source
 * @param {string} file
 */
function hasSameLines(source, file) {
  const lines = source.split("\n");
  const own = file.trimEnd().split("\n");
  /** @type {(line: string, at: number) => boolean} */
  const isSame = (line, at) => at === 0 || (lines[at].match(/[\w$]+/g) || []).every((word) => line.includes(word));
  return lines.length >= own.length && own.every(isSame);
}

/**
 * The words of a script that come from changed files.
 * @param {string} script
 * @param {string} source
 * @param {string} [mapAddress]
 * @returns {Word[]}
 */
function wordsOf(script, source, mapAddress) {
  const payload = mapAddress && readMap(mapAddress, script);
  const map = payload && new SourceMap(payload);
  const isOwnMap = wanted.has(script) && payload && payload.sources.length === 1;
  if (!map && !(wanted.has(script) && hasSameLines(source, fs.readFileSync(script, "utf8")))) {
    throw new Error("the script's lines cannot be traced");
  }
  const words = [];
  let start = 0;
  for (const [at, text] of source.split("\n").entries()) {
    for (const { index = 0 } of text.matchAll(/[\w$]+/g)) {
      const entry = map && map.findEntry(at, index);
      if (!entry) {
        words.push({ offset: start + index, file: script, line: at + 1 });
      } else if (entry.generatedLine === at && entry.generatedColumn === index && entry.originalSource) {
        const file = isOwnMap ? script : fileAt(entry.originalSource, script);
        if (wanted.has(file)) words.push({ offset: start + index, file, line: entry.originalLine + 1 });
      }
    }
    start += text.length + 1;
  }
  return words;
}

/** @param {{params: import("inspector").Debugger.ScriptParsedEventDataType}} event */
function onScript({ params: { url, scriptId, sourceMapURL } }) {
  if (!/^(file:|\/)/.test(url) || url.includes("/node_modules/")) return;
  const script = fileAt(url, root);
  if (!script.startsWith(`${root}/`)) return;
  const name = script.slice(root.length);
  if (/[/._-](tests?|specs?|__tests__)[/._-]/.test(name)) mark("seen-node");
  const isBuilt = /\/(dist|build|out|\.next|\.output)\//.test(name) || (sourceMapURL && !sourceMapURL.startsWith("data:"));
  if (!isBuilt && !stems.has(stem(script))) return;
  try {
    const words = wordsOf(script, ask("Debugger.getScriptSource", { scriptId }).scriptSource, sourceMapURL);
    if (words.length === 0 && !wanted.has(script)) return;
    if (wanted.has(script)) appendFileSync(path.join(__dirname, "node.info"), `SF:${script}\n`);
    scripts.set(scriptId, words);
    mark(unfinished);
  } catch {
    mark("unseen-node");
  }
}

/** @param {ScriptCoverage[]} result */
function write(result) {
  let lcov = "";
  for (const { scriptId, functions } of result) {
    const words = scripts.get(scriptId);
    if (!words || words.length === 0) continue;
    // An inner range follows the one that it is in.
    const counts = new Int8Array(words[words.length - 1].offset + 1).fill(-1);
    for (const range of functions.flatMap((one) => one.ranges)) {
      counts.fill(Math.min(range.count, 1), range.startOffset, range.endOffset);
    }
    let last = "";
    const records = new Set();
    for (const { offset, file, line } of words) {
      const record = `DA:${line},${counts[offset]}\n`;
      if (counts[offset] < 0 || records.has(file + record)) continue;
      records.add(file + record);
      lcov += file === last ? record : `SF:${file}\n${record}`;
      last = file;
    }
  }
  appendFileSync(path.join(__dirname, "node.info"), lcov);
  rmSync(path.join(__dirname, unfinished), { force: true });
}

function flush() {
  if (scripts.size === 0 || isShared) return;
  if (!projectsFolder) return write(ask("Profiler.takePreciseCoverage").result);
  // c8 and `node --test` merge all the files in their folder, so they lose nothing by this.
  v8.takeCoverage();
  const own = new RegExp(`^coverage-${process.pid}-\\d+-${threads.threadId}\\.json$`);
  for (const name of fs.readdirSync(projectsFolder).filter((name) => own.test(name))) {
    write(JSON.parse(fs.readFileSync(path.join(projectsFolder, name), "utf8")).result);
  }
}

/**
 * Has `look` see the arguments of each call of a method, before the method does.
 * @param {any} owner
 * @param {string} name
 * @param {(args: any[]) => void} look
 */
function watch(owner, name, look) {
  if (!owner[name]) return;
  owner[name] = new Proxy(owner[name], {
    apply(method, self, args) {
      try {
        look(args);
      } catch {
        mark("unseen-node");
      }
      return Reflect.apply(method, self, args);
    },
  });
}

/** Jest and Vitest kill a worker once it has sent its results. @param {any[]} args */
function onMessage([message]) {
  const isJests = Array.isArray(message) && message[0] === 0 && message[1]?.testFilePath;
  const isTinypools = message?.taskId !== undefined && ("result" in message || "error" in message);
  if (isJests || isTinypools || (message?.__vitest_worker_response__ && message.type !== "started")) flush();
}

/** @param {any[]} args */
function onPost(args) {
  isShared ||= args[0] === "Profiler.startPreciseCoverage";
  const last = args.length - 1;
  const callback = args[last];
  if (args[0] !== "Profiler.takePreciseCoverage" || typeof callback !== "function") return;
  args[last] = (/** @type {unknown} */ error, /** @type {any} */ answer) => {
    if (answer) write(answer.result);
    callback(error, answer);
  };
}

/** Notes a child that may run the project's code without loading this file. @param {any[]} args */
function onSpawn(args) {
  const options = args.find((arg) => arg && typeof arg === "object" && !Array.isArray(arg)) || {};
  const line = (options.args || args.filter((arg) => typeof arg === "string" || Array.isArray(arg))).flat().join(" ");
  const variables = options.envPairs ? options.envPairs.join() : (options.env || process.env).NODE_OPTIONS || "";
  const mayBeNode = /\b(node|np[mx]|pnpm|yarn|tsx|(ba)?sh)\b|\.[cm]?[jt]s\b/.test(line);
  const isOtherEngine = /chrom|firefox|webkit|electron|workerd|^(\S*\/)?(deno|bun|docker) |NODE_OPTIONS=/i.test(line);
  // It only ends Vitest's workers if their parent dies.
  if (/\/node_modules\/vitest\/\S*watchdog/i.test(line)) return;
  if (isOtherEngine || (mayBeNode && !variables.includes(__dirname))) mark("unseen-node");
}

function start() {
  session.connect();
  session.on("Debugger.scriptParsed", onScript);
  ask("Debugger.enable");
  ask("Debugger.setSkipAllPauses", { skip: true });
  ask("Profiler.enable");
  if (!projectsFolder) ask("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  process.on("exit", flush);
  watch(process, "send", onMessage);
  if (!threads.isMainThread) watch(threads.MessagePort.prototype, "postMessage", onMessage);
  watch(inspector.Session.prototype, "post", onPost);
  watch(childProcess.ChildProcess.prototype, "spawn", onSpawn);
  for (const name of ["spawnSync", "execSync", "execFileSync"]) watch(childProcess, name, onSpawn);
  // Vitest 5 gives its scripts their source maps only if it believes that a debugger is there.
  const { url } = inspector;
  Object.assign(inspector, { url: () => url() ?? (new Error().stack?.includes("isInspectorOpen") ? "" : undefined) });
  syncBuiltinESMExports();
}

// These run none of the project's source, and counting would only slow them.
const isTool = /\/(np[mx](-cli)?|pnpm|yarn|tsc|eslint|prettier)(\.c?js)?$/.test(process.argv[1] || "");
try {
  if (!isTool) start();
} catch {
  // The first process of `node --test` has no inspector, and only starts the others.
  if (!process.execArgv.includes("--test")) mark("unseen-node");
}
