const numbers = new Intl.NumberFormat();
const day = { month: "short", day: "numeric" } as const;
const minute = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;
const times = {
  today: new Intl.DateTimeFormat(undefined, { ...minute, second: "2-digit" }),
  thisYear: new Intl.DateTimeFormat(undefined, { ...day, ...minute }),
  other: new Intl.DateTimeFormat(undefined, { ...day, year: "numeric" }),
  full: new Intl.DateTimeFormat(undefined, { ...day, ...minute, year: "numeric", second: "2-digit" }),
};

export const count = (n: number) => numbers.format(n);

export const counted = (n: number, one: string, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

/** A code such as `pending_review`, for reading. */
export const words = (code: string) => code.replaceAll("_", " ");

/** In the browser's zone, and shorter the nearer it is. What is no time, such as an age, stays as it is. */
export function time(text: string, full = false): string {
  const [at, now] = [new Date(text), new Date()];
  if (!text.includes("T") || Number.isNaN(at.getTime())) return text;
  if (full) return times.full.format(at);
  if (at.toDateString() === now.toDateString()) return times.today.format(at);
  return (at.getFullYear() === now.getFullYear() ? times.thisYear : times.other).format(at);
}

export function duration(ms: number): string {
  const units = [
    [86_400_000, "d"],
    [3_600_000, "h"],
    [60_000, "min"],
    [1000, "s"],
  ] as const;
  const [size, unit] = units.find(([size]) => ms >= size) ?? [1, "ms"];
  return `${count(Math.round((ms / size) * 10) / 10)} ${unit}`;
}

/** Spells out the characters that could hide or reorder what a reviewer reads. */
export const unhidden = (text: string) =>
  text.replace(/(?![\n\t])[\p{Cc}\p{Cf}]/gu, (hidden) => `\\u{${hidden.codePointAt(0)?.toString(16)}}`);
