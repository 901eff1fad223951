// What stands round every view: navigation, the state of the connection, and who is signed in.
import { Lock, LogOut } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { api } from "../api/client";
import { count, counted } from "../format";
import { useCaller } from "../state/caller";
import { signOut } from "../state/key";
import { reachable, status } from "../state/node";
import { go, link, route } from "../state/route";
import { Dot } from "../ui/badge";
import { ActionButton, SearchBox } from "../ui/controls";
import { Empty } from "../ui/states";
import { Toast } from "../ui/toast";
import { CountsContext, totalOf, useCounts } from "../views/inbox/counts";
import { Alarms } from "./alarms";
import { useShortcuts } from "./shortcuts";
import { Brand } from "./sign-in";
import { ThemeButton } from "./theme";
import { SEARCH, viewsOf } from "./views";

export function Frame() {
  const caller = useCaller();
  const views = viewsOf(caller);
  const view = [...views, ...(caller.may.search ? [SEARCH] : [])].find(
    ({ name }) => name === route.value.view,
  );
  const counts = useCounts(caller);
  const waiting = totalOf(counts);
  useShortcuts(views);
  useEffect(() => {
    document.title = `${waiting ? `(${waiting}) ` : ""}${view?.title ?? "Not found"} · deedlog`;
    return () => {
      document.title = "deedlog";
    };
  }, [waiting, view?.title]);

  return (
    <div class="frame">
      <aside class="side">
        <Brand />
        {caller.may.search && <SearchEverything />}
        <nav aria-label="Views">
          {views.map(({ name, title, icon: Icon }, index) => (
            <a
              key={name}
              href={link(name)}
              aria-current={name === view?.name && "page"}
              aria-keyshortcuts={`${index + 1}`}
            >
              <Icon size={17} />
              {title}
              {name === "inbox" && waiting > 0 && <b class="waiting">{count(waiting)}</b>}
              {name === "rules" && <Suspended />}
            </a>
          ))}
        </nav>
        <Connection />
        <Account />
      </aside>
      <main>
        <Alarms />
        <CountsContext.Provider value={counts}>
          {view ? (
            <view.body />
          ) : (
            <Empty icon={Lock} title="Nothing here">
              There is no such view within the role {caller.role} and this key's scopes.{" "}
              <a href={link("activity")}>Go to Activity</a>
            </Empty>
          )}
        </CountsContext.Provider>
      </main>
      <Toast />
    </div>
  );
}

function SearchEverything() {
  const { view, params } = route.value;
  const isShown = view === SEARCH.name;
  const search = (text: string) => (text || isShown) && go(link(SEARCH.name, { text }));
  return <SearchBox label="Search everything" value={isShown ? params.text : ""} onSearch={search} />;
}

function Suspended() {
  const standing = status.value?.suspensions.length;
  return standing ? (
    <b class="waiting">
      {count(standing)}
      <span> suspended</span>
    </b>
  ) : null;
}

function Connection() {
  const size = status.value?.size;
  const connected = size === undefined ? "Connecting…" : counted(size, "entry", "entries");
  return (
    <p class="connection">
      {reachable.value ? <Dot code="ok" label={connected} /> : <Dot code="waiting" label="Reconnecting…" />}
    </p>
  );
}

function Account() {
  const { name, role, is_of_link } = useCaller();
  async function leave() {
    try {
      if (is_of_link) await api.delete("/keys/{name}", { path: { name } });
      signOut();
    } catch {
      signOut(`This browser has forgotten its key, but could not revoke it: deedlog keys revoke ${name}`);
    }
  }
  return (
    <div class="account">
      <p>
        <b title={name}>{name}</b>
        <span class="muted">{role}</span>
      </p>
      <ThemeButton />
      <ActionButton icon={LogOut} kind="quiet" label="Sign out" work={leave} />
    </div>
  );
}
