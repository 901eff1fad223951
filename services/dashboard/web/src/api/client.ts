// Requests to the REST API, typed by its OpenAPI document.
import { isCurrent, key, signOut } from "../state/key";
import type { paths } from "./schema";

type Method = "get" | "post" | "delete";
type Route<M extends Method> = {
  [P in keyof paths]: paths[P][M] extends undefined ? never : P extends `/api/v1${infer R}` ? R : never;
}[keyof paths];
type Operation<M extends Method, R extends string> = paths[`/api/v1${R}` & keyof paths][M];
type Data<O> = O extends { responses: { 200: { content: { "application/json": { data: infer D } } } } }
  ? D
  : never;
type Options<O> = {
  path?: O extends { parameters: { path: infer P } } ? P : never;
  query?: O extends { parameters: { query?: infer Q } } ? Q : never;
  body?: O extends { requestBody: { content: { "application/json": infer B } } } ? B : never;
  signal?: AbortSignal;
};
type Values = Record<string, string | number | boolean | null | undefined>;

/** The node's refusal. A status of 0 means that there was no answer. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

/** Whether asking again later may well succeed. A broken stream throws a TypeError. */
export const isPassing = (error: unknown) =>
  !(error instanceof ApiError) || [0, 429, 502, 503, 504].includes(error.status);

/** Whether things are no longer as the request expected. */
export const isConflict = (error: unknown) => error instanceof ApiError && error.status === 409;

export const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** With its question mark, and without the values that are empty. */
export function queryString(values: Values = {}): string {
  const given = Object.entries(values).filter(([, value]) => value != null && value !== "");
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/** A browser drops a segment that is `.` or `..`, so the API lets a `~` stand before it. */
const segment = (id: string) => encodeURIComponent(/^\.\.?$/.test(id) ? `~${id}` : id);

/** The response, where it is a success. */
export async function send<M extends Method, R extends Route<M>>(
  method: M,
  route: R,
  { path, query, body, signal }: Options<Operation<M, R>> = {},
): Promise<Response> {
  const sent = key.peek();
  const filled = route.replace(/\{(\w+)\}/g, (_, name) => segment(`${(path as Values)[name]}`));
  const response = await fetch(`api/v1${filled}${queryString(query as Values)}`, {
    method,
    signal,
    headers: { ...(sent && { authorization: `Bearer ${sent}` }), "content-type": "application/json" },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new ApiError(0, "The node does not answer.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `HTTP ${response.status}` }));
  if (response.status === 401 && sent && isCurrent(sent) && route !== "/sign-in") signOut(error);
  throw new ApiError(response.status, error);
}

const asks =
  <M extends Method>(method: M) =>
  async <R extends Route<M>>(route: R, options?: Options<Operation<M, R>>): Promise<Data<Operation<M, R>>> =>
    JSON.parse(await (await send(method, route, options)).text(), keepDigits).data;

export const api = { get: asks("get"), post: asks("post"), delete: asks("delete") };

declare global {
  interface JSON {
    rawJSON(text: string): unknown;
  }
}

/** A number too long for JavaScript keeps its digits, so that a reviewer sees what a tool will get. */
function keepDigits(_: string, value: unknown, { source = "" } = {}): unknown {
  const isRounded = typeof value === "number" && source.length > 15 && source !== String(value);
  return isRounded ? JSON.rawJSON(source) : value;
}
