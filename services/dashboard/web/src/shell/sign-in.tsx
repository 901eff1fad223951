import { useEffect } from "preact/hooks";
import { destination, key, refusal } from "../state/key";
import { link, route } from "../state/route";
import { Button, Form } from "../ui/controls";
import { Problem } from "../ui/states";

export function Brand() {
  return (
    <span class="brand">
      <img src="assets/icon.svg" alt="" width="26" height="26" />
      deedlog
    </span>
  );
}

export function SignIn() {
  const { view, params } = route.value;
  const here = link(view, params);
  useEffect(() => {
    if (location.hash) destination.value = here;
  }, [here]);
  const signIn = (typed: string) => {
    const fitsHeader = /^[!-~]+$/.test(typed);
    refusal.value = fitsHeader ? "" : "That is not a key: a key is one word, and begins with dl_.";
    if (fitsHeader) key.value = typed;
  };
  return (
    <main class="gate">
      <div class="card stack">
        <Brand />
        <h1>Sign in</h1>
        <Problem text={refusal.value} />
        <p class="muted">On the node's machine, this prints a link that signs you in:</p>
        <pre class="code">deedlog dashboard</pre>
        <Form class="stack" onSubmit={(field) => signIn(field("key"))}>
          <label>
            Or use a key
            <input name="key" type="password" placeholder="dl_…" autocomplete="current-password" required />
          </label>
          <Button kind="primary">Sign in</Button>
        </Form>
      </div>
    </main>
  );
}
