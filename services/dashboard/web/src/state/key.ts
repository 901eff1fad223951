import { signal } from "@preact/signals";
import { readStored, stored } from "./stored";

/** Not a cookie: that would go to every other port on this host, and with other sites' requests. */
export const key = stored("key");

/** Another tab may have replaced it, and word of that comes later. */
export const isCurrent = (secret: string) => secret === readStored("key");

/** Where a visitor was going when asked to sign in. A sign-in link opens in another tab, and goes there. */
export const destination = stored("destination");

/** Why the sign-in form is shown, where the user did not ask for it. */
export const refusal = signal("");

export function signOut(why = "") {
  refusal.value = why;
  key.value = "";
}
