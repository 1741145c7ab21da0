// zmem's plugin for OpenCode, which has no hook commands. It runs those of hooks/opencode.json, and is transport only:
// zmem/hosts/opencode.py reads the payloads. Nothing here throws, except to stop a call for a guard.
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";

const readJson = (path) => JSON.parse(readFileSync(new URL(path, import.meta.url), "utf8"));

export const Zmem = async ({ client, directory }) => {
  const { hooks } = readJson("../hooks/opencode.json");
  const sessions = new Map(); // by id: its parent's id, how it started, and the text that it opens with

  // Return the reply of one hook command. A failure goes to OpenCode's log.
  function reply({ command, args, timeout }, payload) {
    const done = spawnSync(command, args, { input: JSON.stringify(payload), timeout: 1000 * timeout, windowsHide: true });
    try {
      return JSON.parse(String(done.stdout ?? "").trim() || (done.status === 0 ? "{}" : ""));
    } catch {
      const message = `${command} gave no answer: ${done.error ?? done.stderr}`;
      client.app.log({ body: { service: "zmem", level: "error", message } }).catch(() => {});
      return {};
    }
  }

  // Run the hooks of an event, show the user their notices, and return what they have for the model.
  function run(event, id, fields) {
    const parent = sessions.get(id)?.parent;
    const payload = { session_id: parent ?? id, agent_id: parent && id, cwd: directory, ...fields };
    const groups = hooks[event].filter(({ matcher }) => !matcher || new RegExp(matcher).test(fields.tool_name));
    const replies = groups.flatMap((group) => group.hooks).map((hook) => reply(hook, payload));
    for (const { systemMessage: message } of replies) {
      if (message) client.tui.showToast({ body: { message, variant: "info" } }).catch(() => {});
    }
    const joined = (key) => replies.flatMap((each) => each.hookSpecificOutput?.[key] ?? []).join("\n\n");
    return { context: joined("additionalContext"), denial: joined("permissionDecisionReason") };
  }

  // Return the text that a session opens with. OpenCode does not store it, and asks again for each request.
  async function opening(id, agent) {
    if (!sessions.has(id)) {
      const found = await client.session.get({ path: { id } }).catch(() => ({}));
      if (!sessions.has(id)) sessions.set(id, { parent: found.data?.parentID, source: "resume" });
    }
    const session = sessions.get(id);
    const event = session.parent ? "SubagentStart" : "SessionStart";
    return (session.opening ??= run(event, id, { source: session.source, agent_type: agent }).context);
  }

  const toolCall = (input, args) => ({ tool_name: input.tool, tool_use_id: input.callID, tool_input: args });

  return {
    async config(config) {
      const server = readJson("plugin.json").mcpServers?.zmem;
      if (server) config.mcp = { zmem: { type: "local", command: [server.command, ...server.args] }, ...config.mcp };
    },
    async event({ event: { type, properties } }) {
      const session = sessions.get(properties?.sessionID);
      if (type === "session.created" && !sessions.has(properties.info.id)) {
        sessions.set(properties.info.id, { parent: properties.info.parentID, source: "startup" });
      }
      if (type === "session.compacted" && session && !session.parent) sessions.set(properties.sessionID, { source: "compact" });
      if (type === "session.idle" && session && !session.parent) run("Stop", properties.sessionID, {});
    },
    async "shell.env"(input, output) {
      if (input.sessionID) output.env.OPENCODE_SESSION_ID = sessions.get(input.sessionID)?.parent ?? input.sessionID;
    },
    async "experimental.chat.system.transform"(input, output) {
      const text = input.sessionID && (await opening(input.sessionID));
      if (text) output.system.push(text);
    },
    async "chat.message"({ sessionID }, { message, parts }) {
      await opening(sessionID, message.agent); // first, so that the prompt does not bring the same memories
      const prompt = parts.filter((part) => part.type === "text" && !part.synthetic);
      if (!prompt.length || sessions.get(sessionID).parent) return;
      const { context: text } = run("UserPromptSubmit", sessionID, { prompt });
      const id = `${parts.at(-1).id}z`; // parts are in the order of their ids
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
    },
    async "tool.execute.before"(input, { args }) {
      const { denial } = run("PreToolUse", input.sessionID, toolCall(input, args));
      if (denial) throw new Error(denial);
    },
    async "tool.execute.after"(input, result) {
      const tool_response = { output: result?.output, exit: result?.metadata?.exit };
      const { context } = run("PostToolUse", input.sessionID, { ...toolCall(input, input.args), tool_response });
      if (context && typeof result?.output === "string") result.output += `\n\n<hook_context>\n${context}\n</hook_context>`;
    },
  };
};
