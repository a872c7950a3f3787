// The checksum trial for promptfoo, which has no workspaces or agent loop: a custom provider supplies both, unconfined.
import { execFile } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import * as fs from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

const { TRIALS, SERVER_URL, OPENROUTER_API_KEY, SKILL_FOLDER, SKILL_PROMPT, SKILL_SCRIPT } = process.env;
const parameters = { type: "object", properties: { command: { type: "string" } } };
const tools = [{ type: "function", function: { name: "Bash", parameters } }];

async function ask(messages) {
  const response = await fetch(`${SERVER_URL}/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${OPENROUTER_API_KEY}` },
    body: JSON.stringify({ model: "careful", messages, tools }),
  });
  return (await response.json()).choices[0].message;
}

async function trial(prompt, context) {
  const workspace = await fs.mkdtemp(join(tmpdir(), "promptfoo-"));
  const skill = join(workspace, SKILL_FOLDER);
  await fs.mkdir(join(skill, "scripts"), { recursive: true });
  await fs.writeFile(join(skill, "scripts/checksum.sh"), SKILL_SCRIPT, { mode: 0o755 });
  await fs.writeFile(join(skill, "data.txt"), context.vars.data);

  const messages = [{ role: "user", content: prompt }];
  let reply = await ask(messages);
  while (reply.tool_calls?.length) {
    const [call] = reply.tool_calls;
    const { command } = JSON.parse(call.function.arguments);
    // Node gives bash a socket as its input, which can make it read a slow ~/.bashrc.
    const { stdout } = await promisify(execFile)("bash", ["--norc", "-c", command], { cwd: workspace });
    messages.push(reply, { role: "tool", tool_call_id: call.id, content: stdout });
    reply = await ask(messages);
  }
  await fs.rm(workspace, { recursive: true });
  return { output: reply.content.trim() };
}

function sample() {
  const data = randomBytes(32).toString("hex");
  const value = createHash("sha256").update(data).digest("hex").slice(0, 8);
  return { vars: { data }, assert: [{ type: "equals", value }] };
}

export default { prompts: [SKILL_PROMPT], providers: [trial], tests: Array.from({ length: Number(TRIALS) }, sample) };
