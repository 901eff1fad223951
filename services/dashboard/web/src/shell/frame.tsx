// What stands round every view: navigation, the state of the connection, and who is signed in.
import { Lock, LogOut, Unplug } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { api } from "../api/client";
import { count, counted } from "../format";
import { useCaller } from "../state/caller";
import { signOut } from "../state/key";
import { reachable, status } from "../state/node";
import { link, route } from "../state/route";
import { toast } from "../state/use-action";
import { Dot } from "../ui/badge";
import { ActionButton } from "../ui/controls";
import { Empty, Problem } from "../ui/states";
import { InboxContext, useInbox, waitingIn } from "../views/inbox/contents";
import { useShortcuts } from "./shortcuts";
import { Brand } from "./sign-in";
import { ThemeButton } from "./theme";
import { viewsOf } from "./views";

/** How the names of the keys that `deedlog dashboard` makes begin. */
const LINK_KEY_PREFIX = "browser:";

export function Frame() {
  const caller = useCaller();
  const views = viewsOf(caller);
  const view = views.find(({ name }) => name === route.value.view);
  const inbox = useInbox(caller);
  const waiting = inbox.data ? waitingIn(inbox.data) : 0;
  useShortcuts(views);
  useEffect(() => {
    document.title = `${waiting ? `(${waiting}) ` : ""}${view?.title ?? "Not found"} · deedlog`;
  }, [waiting, view?.title]);

  return (
    <div class="frame">
      <aside class="side">
        <Brand />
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
            </a>
          ))}
        </nav>
        <Connection />
        <Account />
      </aside>
      <main>
        <Alarms />
        <InboxContext.Provider value={inbox}>
          {view ? (
            <view.body />
          ) : (
            <Empty icon={Lock} title="Nothing here">
              There is no such view for the role {caller.role}. <a href={link("activity")}>Go to Activity</a>
            </Empty>
          )}
        </InboxContext.Provider>
      </main>
      <output class="toast">{toast}</output>
    </div>
  );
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

function Alarms() {
  const failure = status.value?.failure;
  if (reachable.value) return <Problem text={failure && `The ledger takes no writes: ${failure}`} />;
  return (
    <p class="notice" data-tone="amber" role="alert">
      <Unplug size={16} />
      <span>
        The node does not answer, so this may be out of date. The page goes on by itself once it is back;{" "}
        <code>deedlog dashboard</code> starts it.
      </span>
    </p>
  );
}

function Account() {
  const { name, role, may } = useCaller();
  async function leave() {
    try {
      const isOwnKey = may.administer && name.startsWith(LINK_KEY_PREFIX);
      if (isOwnKey) await api.delete("/keys/{name}", { path: { name } });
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
