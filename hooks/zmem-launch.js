// node zmem-launch.js VERB [HOST]: hand a hook's payload to the daemon, or else to Python. Transport only.
// It always exits 0: on some events another code would discard the user's prompt.
"use strict";
const fs = require("fs");
const path = require("path");

const VERSION = "1.0.0";
const DAEMON_MS = 1500;
const PYTHON_MS = 9000;
const env = process.env;
const argv = ["hook", ...process.argv.slice(2)];
const home = (process.platform === "win32" ? env.USERPROFILE : env.HOME) || require("os").homedir();

function readJson(file) {
  try {
    return (fs.existsSync(file) && JSON.parse(fs.readFileSync(file, "utf8").trim())) || {};
  } catch {
    return {}; // Python reads more encodings, and reports what it cannot read
  }
}

function expand(file) {
  return path.resolve(String(file).replace(/^~(?=$|[\\/])/, () => home));
}

// The usual cases of zmem/config.py. For the rest no daemon is found here, and Python looks again.
function findStore() {
  let [file, folder] = [env.ZMEM_STORE, env.ZMEM_DATA || env.CLAUDE_PLUGIN_OPTION_STOREDIRECTORY];
  if (!file && !folder) ({ store: file, data: folder } = readJson(path.join(home, ".zmem", "config.json")));
  return file ? expand(file) : path.join(expand(folder || "~/.zmem"), "store.sqlite");
}

function finish(output) {
  const bytes = Buffer.from(output);
  for (let written = 0; written < bytes.length; ) {
    try {
      written += fs.writeSync(1, bytes, written);
    } catch (error) {
      if (error.code !== "EAGAIN") break;
    }
  }
  process.exit(0);
}

function fail(store, cause) {
  try {
    const line = `${new Date().toISOString().slice(0, 19)}Z error in launcher: ${cause}\n`;
    const log = path.join(path.dirname(store), "zmem-bg.log");
    fs.mkdirSync(path.dirname(log), { recursive: true, mode: 0o700 });
    if (fs.existsSync(log) && fs.statSync(log).size > 1 << 18) fs.renameSync(log, `${log}.1`);
    fs.appendFileSync(log, line, { mode: 0o600 });
  } catch {} // nowhere left to say so
  finish(JSON.stringify(argv[1] === "session-start" ? { systemMessage: `zmem is not working: ${cause}` } : {}) + "\n");
}

// `child_process` takes 6 ms to load. As with the socket below, it does the job where the binding is missing.
function spawnSync(file, args, options) {
  let spawn;
  try {
    process.noDeprecation = true;
    if (process.platform !== "win32") ({ spawn } = process.binding("spawn_sync"));
  } catch {}
  if (!spawn) return require("child_process").spawnSync(file, args, options);
  const envPairs = Object.entries(options.env).map((pair) => pair.join("="));
  const output = { type: "pipe", readable: false, writable: true };
  const stdio = [{ type: "pipe", readable: true, writable: false, input: options.input }, output, output];
  const done = spawn({ file, args: [file, ...args], envPairs, stdio, timeout: options.timeout });
  return { ...done, stdout: done.output && done.output[1], stderr: done.output && done.output[2] };
}

function runPython(store, input, asked) {
  const settings = [path.dirname(store), path.join(home, ".zmem")].map((dir) => readJson(path.join(dir, "config.json")));
  const pythons = [env.ZMEM_PYTHON, ...settings.map((each) => each.python), "python3", "python", "py"];
  const script = path.join(__dirname, "..", "store.py");
  const options = { input, timeout: PYTHON_MS, windowsHide: true, env: { ...env, ZMEM_LAUNCHED: asked ? "asked" : "1" } };
  let cause = "no Python 3.9 or later was found; install one, or set ZMEM_PYTHON";
  for (const python of new Set(pythons.filter(Boolean))) {
    const done = spawnSync(python, ["-S", "-E", script, ...argv], options);
    if (done.status === 0 && done.stdout && done.stdout.length) return finish(done.stdout);
    if (done.error && done.signal) return fail(store, `${python} did not answer in time`);
    if (done.status) cause = `${python} failed: ${String(done.stderr).trim().split("\n").pop().slice(0, 200)}`;
  }
  fail(store, cause);
}

// The exchange without `net` and the event loop, which take 5 ms to warm up: a Unix socket is connected as soon as
// connect() returns. The binding is no public API, so where it is missing this gives null, and `net` does the job.
function askAtOnce(file, request) {
  let fd;
  try {
    process.noDeprecation = true;
    const { Pipe, PipeConnectWrap, constants } = process.binding("pipe_wrap");
    const pipe = (askAtOnce.pipe = new Pipe(constants.SOCKET)); // kept, or the collector would close it
    pipe.connect(Object.assign(new PipeConnectWrap(), { oncomplete() {} }), file);
    fd = pipe.fd;
  } catch {}
  if (!(fd > 0)) return null;
  const [chunk, pause, deadline] = [Buffer.allocUnsafe(1 << 16), new Int32Array(new SharedArrayBuffer(4)), Date.now() + DAEMON_MS];
  let [sent, reply] = [0, ""];
  while (!reply.endsWith("\n") && Date.now() < deadline) {
    try {
      if (sent < request.length) sent += fs.writeSync(fd, request, sent);
      const size = fs.readSync(fd, chunk);
      if (!size) break;
      reply += chunk.toString("latin1", 0, size);
    } catch (error) {
      if (error.code !== "EAGAIN") break;
      Atomics.wait(pause, 0, 0, 0.25);
    }
  }
  return reply;
}

function askDaemon(address, input, otherwise) {
  const header = JSON.stringify({ token: address.token, argv, env, cwd: process.cwd(), size: input.length });
  const request = Buffer.concat([Buffer.from(header + "\n"), input]);
  const conclude = (text) => {
    let reply = {};
    try {
      reply = JSON.parse(text);
    } catch {} // it died, or is still busy
    return reply.out ? finish(reply.out) : otherwise();
  };
  let reply = address.path ? askAtOnce(address.path, request) : null;
  if (reply !== null) return conclude(reply);
  const socket = require("net").connect(address.port ? { host: "127.0.0.1", port: address.port } : { path: address.path });
  reply = "";
  setTimeout(() => socket.destroy(), DAEMON_MS);
  socket.on("data", (chunk) => (reply += chunk)).on("error", () => {}).on("close", () => conclude(reply));
  socket.write(request);
}

function readInput() {
  const chunks = [];
  for (;;) {
    const chunk = Buffer.allocUnsafe(1 << 16);
    try {
      const size = fs.readSync(0, chunk);
      if (!size) break;
      chunks.push(chunk.subarray(0, size));
    } catch (error) {
      if (error.code !== "EAGAIN") break; // Windows reports the end of a pipe as an error
    }
  }
  return Buffer.concat(chunks);
}

const store = findStore();
process.on("uncaughtException", (error) => fail(store, error.message));
const input = readInput();
const address = env.ZMEM_DAEMON === "0" ? {} : readJson(path.join(path.dirname(store), "run", `${path.basename(store)}-${VERSION}.json`));
if (address.token) askDaemon(address, input, () => runPython(store, input, true));
else runPython(store, input, false);
