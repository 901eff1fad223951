import { signal } from "@preact/signals";
import { stored } from "./stored";

/** Not a cookie: that would go to every other port on this host, and with other sites' requests. */
export const key = stored("key");

/** Why the sign-in form is shown, where the user did not ask for it. */
export const refusal = signal("");

export function signOut(why = "") {
  refusal.value = why;
  key.value = "";
}
