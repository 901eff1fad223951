// From a link or a key to the views.
import { useEffect } from "preact/hooks";
import { api, messageOf } from "../api/client";
import { CallerContext } from "../state/caller";
import { destination, key, refusal } from "../state/key";
import { actions, watchNode } from "../state/node";
import { link, replace, route } from "../state/route";
import { useLoad } from "../state/use-load";
import { Await } from "../ui/states";
import { Frame } from "./frame";
import { SignIn } from "./sign-in";

export function App() {
  const { view, params } = route.value;
  if (view === "sign-in") return <Redeem code={params.code ?? ""} />;
  return key.value ? <SignedIn key={key.value} /> : <SignIn />;
}

/** A link that was used already does no harm to a browser that is signed in. */
function Redeem({ code }: { code: string }) {
  useEffect(() => {
    const wanted = destination.peek();
    (async () => {
      try {
        key.value = (await api.post("/sign-in", { body: { code, replaces: key.peek() || undefined } })).key;
      } catch (error) {
        refusal.value = messageOf(error);
      }
      replace(wanted || link("activity"));
    })();
  }, [code]);
  return null;
}

function SignedIn() {
  const caller = useLoad("me", (signal) => api.get("/me", { signal }), actions);
  useEffect(() => {
    destination.value = "";
    const stop = new AbortController();
    watchNode(stop.signal);
    return () => stop.abort();
  }, []);
  if (!caller.data) {
    return (
      <main class="gate">
        <Await loaded={caller}>{() => null}</Await>
      </main>
    );
  }
  return (
    <CallerContext.Provider value={caller.data}>
      <Frame />
    </CallerContext.Provider>
  );
}
