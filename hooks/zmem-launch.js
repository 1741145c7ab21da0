// node zmem-launch.js VERB [HOST]: hand a hook's payload to the daemon, or else to Python. Transport only.
// It always exits 0: on some events another code would discard the user's prompt.
"use strict";
const fs = require("fs");
const path = require("path");

const MAX_INPUT = 32 << 20; // as in zmem/system/daemon_protocol.py, which describes the protocol
const DRAIN_MS = 1000;
const DAEMON_MS = 1500;
const PYTHON_MS = 9000;
const env = process.env;
const argv = ["hook", ...process.argv.slice(require.main === module ? 2 : 1)]; // with `node -e`, no script is named
const home = (process.platform === "win32" ? env.USERPROFILE : env.HOME) || require("os").homedir();

function readJson(file) {
  try {
    return (fs.existsSync(file) && JSON.parse(fs.readFileSync(file, "utf8").trim())) || {};
  } catch {
    return {}; // Python reads the file again, and reports what is wrong with it
  }
}

function expand(file) {
  return path.resolve(String(file).replace(/^~(?=$|[\\/])/, () => home));
}

// Return the store's path, for the usual cases of zmem/system/config.py. In the others, Python finds the daemon.
function findStore() {
  let [file, folder] = [env.ZMEM_STORE, env.ZMEM_DATA || env.CLAUDE_PLUGIN_OPTION_STOREDIRECTORY];
  if (!file && !folder) ({ store: file, data: folder } = readJson(path.join(home, ".zmem", "config.json")));
  return file ? expand(file) : path.join(expand(folder || "~/.zmem"), "store.sqlite");
}

// Write the reply to the host, and exit.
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

// Guess whether a prompt is a correction, for when Python and its classifier cannot run. These words are in most
// corrections, and in few other prompts.
function mayBeCorrection(input) {
  const words =
    "remember|merke?|no|nope|nah|not|don['’]?t|never|always|stop|instead|wrong|actually|prefer|rather|told you|" +
    "from now on|going forward|nein|nicht|nie|immer|ab jetzt|ab sofort|non|nunca|siempre|de ahora|нет|не";
  try {
    const payload = JSON.parse(input.toString().trim());
    const pattern = new RegExp(`(?<!\\p{L})(?:${words})(?!\\p{L})|记住|不对|不是|不要|错了`, "iu");
    return !payload.agent_id && pattern.test(payload.prompt.slice(0, 600));
  } catch {
    return false;
  }
}

// Return what to tell the user of a failure, if anything: only at session start, or if a correction may have been lost.
function warning(cause) {
  if (argv[1] === "session-start") return `zmem is not working: ${cause}`;
  if (argv[1] !== "recall") return undefined;
  if (!input) return `zmem: nothing of this prompt was kept: ${cause}`;
  return mayBeCorrection(input) ? `zmem: if this was a correction or a request to remember, it was not kept: ${cause}` : undefined;
}

// Log a failure, warn the user if it matters, and exit.
function fail(store, cause) {
  try {
    const line = `${new Date().toISOString().slice(0, 19)}Z error in launcher: ${cause}\n`;
    const log = path.join(path.dirname(store), "zmem-bg.log");
    fs.mkdirSync(path.dirname(log), { recursive: true, mode: 0o700 });
    if (fs.existsSync(log) && fs.statSync(log).size > 1 << 18) fs.renameSync(log, `${log}.1`);
    fs.appendFileSync(log, line, { mode: 0o600 });
  } catch {} // nowhere left to say so
  finish(JSON.stringify({ systemMessage: warning(cause) }) + "\n");
}

// Run the hook in the first Python that works, and exit with its reply.
// `launched` tells Python what came of the daemon: "asked" if it declined, "late" if it did not answer, otherwise "1".
function runPython(store, input, launched) {
  const { spawnSync } = require("child_process"); // not at the top: it takes 6 ms to load, and the daemon needs none of it
  const settings = [path.dirname(store), path.join(home, ".zmem")].map((dir) => readJson(path.join(dir, "config.json")));
  const pythons = [env.ZMEM_PYTHON, ...settings.map((each) => each.python), "python3", "python", "py"];
  const script = path.join(__dirname, "..", "store.py");
  const options = { input, timeout: PYTHON_MS, windowsHide: true, env: { ...env, ZMEM_LAUNCHED: launched } };
  let cause = "no Python 3.9 or later was found; install one, or set ZMEM_PYTHON";
  for (const python of new Set(pythons.filter(Boolean))) {
    const done = spawnSync(python, ["-S", "-E", script, ...argv], options);
    if (done.status === 0 && done.stdout && done.stdout.length) return finish(done.stdout);
    if (done.error && done.signal) return fail(store, `${python} did not answer in time`);
    if (done.status) cause = `${python} failed: ${String(done.stderr).trim().split("\n").pop().slice(0, 200)}`;
  }
  fail(store, cause);
}

// Send a request over a Unix socket and wait for the reply, without `net` and the event loop, which take 5 ms to warm
// up. Node's pipe binding is no public API, so where it is missing this returns null, and the caller uses `net`.
function askSynchronously(file, request) {
  let pipe;
  try {
    process.noDeprecation = true;
    const { Pipe, PipeConnectWrap, constants } = process.binding("pipe_wrap");
    pipe = new Pipe(constants.SOCKET);
    pipe.connect(Object.assign(new PipeConnectWrap(), { oncomplete() {} }), file);
  } catch {}
  const fd = pipe && pipe.fd;
  if (!(fd > 0)) return null;
  const [chunk, pause] = [Buffer.allocUnsafe(1 << 16), new Int32Array(new SharedArrayBuffer(4))];
  let [sent, reply, deadline] = [0, "", Date.now() + DAEMON_MS];
  while (Date.now() < deadline) {
    try {
      if (sent < request.length) sent += fs.writeSync(fd, request, sent);
      const size = fs.readSync(fd, chunk);
      if (!size) break;
      reply += chunk.toString("latin1", 0, size);
      if (reply.endsWith("\n")) {
        fs.writeSync(fd, "\n"); // only now do the memories count as given
        break;
      }
    } catch (error) {
      if (error.code !== "EAGAIN") break;
      Atomics.wait(pause, 0, 0, 0.1);
    }
  }
  if (!reply.endsWith("\n")) pipe.close(); // so that a daemon that wakes up sees that nobody waits
  return { reply, late: Date.now() >= deadline, pipe }; // the pipe is kept, or the collector would close it
}

// Have the daemon run the hook, and exit with its reply. If it gives none, call `otherwise` with the reason.
function askDaemon(address, input, otherwise) {
  let cwd = path.parse(__dirname).root;
  try {
    cwd = process.cwd();
  } catch {} // a worktree that was removed under the session; the payload still names the project
  const header = { token: address.token, argv, env, cwd, size: input.length, package: path.join(__dirname, "..", "zmem") };
  const request = Buffer.concat([Buffer.from(JSON.stringify(header) + "\n"), input]);
  const conclude = ({ reply, late }) => {
    let out;
    try {
      if (reply.endsWith("\n")) ({ out } = JSON.parse(reply));
    } catch {}
    return out ? finish(out) : otherwise(late ? "late" : "asked");
  };
  const answer = address.path ? askSynchronously(address.path, request) : null;
  if (answer) return conclude(answer);
  const socket = require("net").connect(address.port ? { host: "127.0.0.1", port: address.port } : { path: address.path });
  let [reply, late] = ["", false];
  setTimeout(() => {
    late = true;
    socket.destroy();
  }, DAEMON_MS);
  socket.on("data", (chunk) => {
    reply += chunk;
    if (reply.endsWith("\n")) socket.end("\n");
  });
  socket.on("error", () => {}).on("close", () => conclude({ reply, late }));
  socket.write(request);
}

// Return standard input, or null if it is over the limit. The excess is read for a moment, or the host's write would fail.
function readInput() {
  const [chunk, chunks] = [Buffer.allocUnsafe(1 << 16), []];
  let [total, deadline] = [0, Infinity];
  while (Date.now() < deadline) {
    try {
      const size = fs.readSync(0, chunk);
      if (!size) break;
      total += size;
      if (total <= MAX_INPUT) chunks.push(Buffer.from(chunk.subarray(0, size)));
      else deadline = Math.min(deadline, Date.now() + DRAIN_MS);
    } catch (error) {
      if (error.code !== "EAGAIN") break; // Windows reports the end of a pipe as an error
    }
  }
  return total > MAX_INPUT ? null : Buffer.concat(chunks);
}

const store = findStore();
const input = readInput();
process.on("uncaughtException", (error) => fail(store, error.message));
if (!input) fail(store, `the hook's input is larger than the limit of ${MAX_INPUT >> 20} MB`);
const address = env.ZMEM_DAEMON === "0" ? {} : readJson(path.join(path.dirname(store), "run", `${path.basename(store)}-daemon.json`));
if (address.token) askDaemon(address, input, (launched) => runPython(store, input, launched));
else runPython(store, input, "1");
