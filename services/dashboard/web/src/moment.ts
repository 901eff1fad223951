// Reads a moment as a person types it, or as the page has printed it.
import { count, DAY_FORMATS, patternOf, TIME_FORMATS } from "./format";

type Fields = Record<string, string | undefined>;
type Reader = (text: string) => Fields | undefined;

const ISO_LIKE =
  /^(?:(?<year>\d{4})-(?<month>\d\d?)-(?<day>\d\d?)[ t]?)?(?:(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d))?)?$/;

const plain = (text: string) =>
  text
    .toLowerCase()
    .replace(/\p{Cf}/gu, "")
    .replace(/\s+/g, " ");
const literal = (text: string) => patternOf(plain(text));

/** Reads what `format` writes, in whatever language that is. */
function readerOf(format: Intl.DateTimeFormat): Reader {
  const partsIn = (month: number) => format.formatToParts(new Date(2001, month, 15));
  const nameOf = (month: number) => plain(partsIn(month).find(({ type }) => type === "month")?.value ?? "");
  const months = Array.from({ length: 12 }, (_, month) => nameOf(month));
  const pieces = partsIn(0).map(({ type, value }) => {
    if (type === "month") return `(?<month>${months.map(literal).join("|")})`;
    return type === "literal" ? literal(value) : `(?<${type}>\\d+)`;
  });
  const pattern = new RegExp(`^${pieces.join("").trim()}$`);
  return (text) => {
    const fields = pattern.exec(text)?.groups;
    return fields?.month ? { ...fields, month: String(months.indexOf(fields.month) + 1) } : fields;
  };
}

/** The last microsecond of the second, minute or day that is named, since all of it is printed alike. */
function endOf({ year, month, day, hour, minute, second }: Fields): string | undefined {
  const now = new Date();
  const date = [year ?? now.getFullYear(), month ?? now.getMonth() + 1, day ?? now.getDate()].map(Number);
  const clock = [hour ?? 23, minute ?? 59, second ?? 59].map(Number);
  const [y = 0, m = 0, d] = date;
  const at = new Date(y, m - 1, d, clock[0], clock[1], clock[2], 999);
  // A Date takes the 32nd for the 1st.
  const read = [
    at.getFullYear(),
    at.getMonth() + 1,
    at.getDate(),
    at.getHours(),
    at.getMinutes(),
    at.getSeconds(),
  ];
  return `${read}` === `${[...date, ...clock]}` ? at.toISOString().replace("Z", "999Z") : undefined;
}

/** A seq or a time, as the API takes it. What else is typed, such as an age, is for the node to read. */
export function readMoment(typed: string): string {
  const text = plain(typed)
    .trim()
    .replace(/^entry /, "");
  if (!text) return "";
  const digits = text.replace(/\D/g, "");
  if (digits && text === plain(count(Number(digits)))) return digits;
  const readers = [
    (text: string) => ISO_LIKE.exec(text)?.groups,
    ...[...Object.values(TIME_FORMATS), ...DAY_FORMATS].map(readerOf),
  ];
  const fields = readers.map((read) => read(text)).find(Boolean);
  return (fields && endOf(fields)) ?? typed;
}
