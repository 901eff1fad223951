import { PlugZap } from "lucide-preact";
import { Empty } from "./states";

/** What stands in place of a list while the ledger has no calls. */
export function HowToConnect({ title }: { title: string }) {
  return (
    <Empty icon={PlugZap} title={title}>
      <p>
        Connect an agent, and what it does appears here as it happens. This records Claude Code, Codex, Gemini
        CLI, Cursor and Copilot CLI, from their next session on:
      </p>
      <pre class="code">deedlog init --write</pre>
      <p>This reads in the sessions that one of them has had so far:</p>
      <pre class="code">deedlog import --client claude</pre>
      <p>For another MCP client, this puts deedlog in front of the servers in its config:</p>
      <pre class="code">deedlog init FILE --write</pre>
    </Empty>
  );
}
