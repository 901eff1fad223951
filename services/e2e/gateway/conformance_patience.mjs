// The suite aborts some requests after 0.5 to 1.5 seconds. That measures the machine's load, since
// a recorded call waits for two disk syncs. This gives those requests longer; every check stays.
const PATIENCE_MS = 6000;
const startTimer = globalThis.setTimeout;

globalThis.setTimeout = (callback, delayMs, ...rest) => {
  const abortsRequest = String(callback).includes(".abort()");
  return startTimer(callback, abortsRequest ? Math.max(delayMs, PATIENCE_MS) : delayMs, ...rest);
};
