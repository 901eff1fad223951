import { Search, SearchX } from "lucide-preact";
import { api } from "../../api/client";
import type { Hit } from "../../api/types";
import { count, patternOf, words } from "../../format";
import { useCaller } from "../../state/caller";
import { link, linkHere, route } from "../../state/route";
import { usePages } from "../../state/use-pages";
import { Dot } from "../../ui/badge";
import { More } from "../../ui/controls";
import { Heading } from "../../ui/layout";
import { Await, Empty } from "../../ui/states";
import { Time, ToolName } from "../../ui/text";
import { OpenRow } from "../activity/detail";

export function SearchView() {
  const { text } = route.value.params;
  return (
    <div class="narrow stack">
      <Heading title="Search">
        In prompts, commands, arguments, results, file names and memories. What was recorded last comes first.
      </Heading>
      {text ? (
        <Hits text={text} />
      ) : (
        <Empty icon={Search} title="Type into the search box">
          A part of a word will do, in any case.
        </Empty>
      )}
      <OpenRow />
    </div>
  );
}

function Hits({ text }: { text: string }) {
  const pages = usePages(text, async (cursor: string | undefined, signal) => {
    const { hits, next_cursor } = await api.get("/search", { query: { text, cursor }, signal });
    return { hits, next: next_cursor };
  });
  return (
    <Await loaded={pages}>
      {(loaded) => {
        const hits = loaded.flatMap((page) => page.hits);
        if (hits.length === 0) return <Empty icon={SearchX} title="Nothing has this text" />;
        return (
          <>
            <ol class="stack" aria-label="Hits">
              {hits.map((hit) => (
                <Found key={hit.seq} hit={hit} text={text} />
              ))}
            </ol>
            <More of={pages}>Show older hits</More>
          </>
        );
      }}
    </Await>
  );
}

function Found({ hit, text }: { hit: Hit; text: string }) {
  const { may } = useCaller();
  const { row, run_id, memory_id } = hit;
  const run =
    run_id &&
    (may.read_facts ? link("runs", { id: run_id, entry: `${hit.seq}` }) : link("activity", { run_id }));
  return (
    <li class="card hit" data-item tabIndex={-1}>
      <header class="item-head">
        {row ? (
          <a href={linkHere({ row: row.id })}>
            <ToolName of={row} />
          </a>
        ) : (
          <b>{hit.kind === "run.prompted" ? "Prompt" : hit.kind}</b>
        )}
        {row && <Dot code={row.status} />}
        {run && <a href={run}>In its run</a>}
        {memory_id && may.review && <a href={link("memory", { id: memory_id })}>Open the memory</a>}
        <span class="muted">
          in {words(hit.place)} · <Time at={hit.occurred_at} /> · entry {count(hit.seq)}
        </span>
      </header>
      {hit.snippet && <Snippet snippet={hit.snippet} text={text} />}
    </li>
  );
}

function Snippet({ snippet, text }: { snippet: string; text: string }) {
  const sought = new RegExp(`(${patternOf(text)})`, "i");
  return (
    <p class="prose tool">
      {snippet.split(sought).map((part, index) => (index % 2 ? <mark key={index}>{part}</mark> : part))}
    </p>
  );
}
