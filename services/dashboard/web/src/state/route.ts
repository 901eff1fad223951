// The view and its filters stand in the URL's fragment, as in #/activity?status=error.
import { signal } from "@preact/signals";
import { queryString } from "../api/client";

export type Params = Record<string, string | undefined>;

function read(): { view: string; params: Params } {
  const [, view, query] = /^#\/([^?]*)(.*)$/.exec(location.hash) ?? [];
  return { view: view || "activity", params: Object.fromEntries(new URLSearchParams(query)) };
}

export const route = signal(read());
addEventListener("hashchange", () => {
  route.value = read();
});

export const link = (view: string, params?: Params) => `#/${view}${queryString(params)}`;

/** This view, with some of its parameters changed. An empty one is removed. */
export const linkHere = (changes: Params) => link(route.value.view, { ...route.value.params, ...changes });

/** The route changes at once: `hashchange` comes later, and a key may be pressed before it. */
export function go(href: string) {
  location.hash = href;
  route.value = read();
}

/** Leaves no trace of the present URL in the tab's history. */
export function replace(href: string) {
  history.replaceState(null, "", href);
  route.value = read();
}
