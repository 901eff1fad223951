import { createParser } from "eventsource-parser";
import { ApiError } from "./client";

/** Hands on each server-sent event of a response, until it ends. */
export async function readEvents<T>(response: Response, take: (data: T) => void): Promise<void> {
  const parser = createParser({
    onEvent({ event, data }) {
      if (event === "problem") throw new ApiError(503, JSON.parse(data).error);
      take(JSON.parse(data));
    },
  });
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  for (let piece = await reader?.read(); piece?.value; piece = await reader?.read()) {
    parser.feed(piece.value);
  }
}
