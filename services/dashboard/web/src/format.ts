const numbers = new Intl.NumberFormat(undefined, { numberingSystem: "latn" });
const plain = { calendar: "gregory", numberingSystem: "latn" } as const;
const day = { ...plain, month: "short", day: "numeric" } as const;
const minute = { ...plain, hour: "2-digit", minute: "2-digit", hourCycle: "h23" } as const;

export const TIME_FORMATS = {
  today: new Intl.DateTimeFormat(undefined, { ...minute, second: "2-digit" }),
  thisYear: new Intl.DateTimeFormat(undefined, { ...day, ...minute }),
  other: new Intl.DateTimeFormat(undefined, { ...day, ...minute, year: "numeric" }),
  full: new Intl.DateTimeFormat(undefined, { ...day, ...minute, year: "numeric", second: "2-digit" }),
};

export const DAY_FORMATS = [
  new Intl.DateTimeFormat(undefined, day),
  new Intl.DateTimeFormat(undefined, { ...day, year: "numeric" }),
];

export const count = (n: number) => numbers.format(n);

export const counted = (n: number, one: string, many = `${one}s`) => `${count(n)} ${n === 1 ? one : many}`;

/** A code such as `pending_review`, for reading. */
export const words = (code: string) => code.replaceAll("_", " ");

/** The node's messages begin in lower case, and end with no stop. */
export const sentence = (text: string) => `${text.replace(/^[a-z]+ /, capitalised).replace(/\.$/, "")}.`;

const capitalised = (word: string) => word.charAt(0).toUpperCase() + word.slice(1);

/** In the browser's zone, and shorter the nearer it is. What is no time, such as an age, stays as it is. */
export function time(text: string, full = false): string {
  const at = new Date(text);
  const now = new Date();
  if (!text.includes("T") || Number.isNaN(at.getTime())) return text;
  if (full) return TIME_FORMATS.full.format(at);
  if (at.toDateString() === now.toDateString()) return TIME_FORMATS.today.format(at);
  return (at.getFullYear() === now.getFullYear() ? TIME_FORMATS.thisYear : TIME_FORMATS.other).format(at);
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

/** The pattern that matches just this text. */
export const patternOf = (text: string) => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
