import { type Completion, type CompletionContext, type CompletionSource, snippet } from "@codemirror/autocomplete";
import { KEYWORDS, QUERY_KEYWORDS } from "./dialect.ts";

/** Text in quotes, a comment, or a name with its alias. Any of them may be unfinished. */
const TOKEN = /'[^']*'?|--.*|(?:[\p{L}\p{N}_$.]|"[^"]*"?)+/gu;

const called = (it: Completion): Completion =>
  it.type === "function" ? { ...it, apply: snippet(`${it.label}(#{})`) } : it;

let known: Completion[] | undefined;

/** The name that is being typed, unless the cursor is where none belongs. */
function wordAt({ state, pos, explicit }: CompletionContext): { from: number; text: string } | undefined {
  const last = [...state.sliceDoc(0, pos).matchAll(TOKEN)].at(-1);
  if (!last || last.index + last[0].length < pos) return explicit ? { from: pos, text: "" } : undefined;
  return /^['\d-]/.test(last[0]) ? undefined : { from: last.index, text: last[0] };
}

/** Two sources, so that columns don't wait for DuckDB to list its functions. */
export function completing(
  names: () => string,
  functions: () => Promise<string>,
  isQuery: boolean,
): CompletionSource[] {
  const ofProject: CompletionSource = (context) => {
    const word = wordAt(context);
    if (!word) return null;
    const own: Completion[] = JSON.parse(names());
    const isLower = word.text !== word.text.toUpperCase();
    const all = isQuery ? `${KEYWORDS} ${QUERY_KEYWORDS}` : KEYWORDS;
    const keywords = (isLower ? all.toLowerCase() : all).split(" ").map((label) => ({ label, boost: 1 }));
    // The order of the project is kept among equally good matches.
    const options = own.map((name, index) => ({
      ...called(name),
      boost: 99,
      sortText: String(index).padStart(6, "0"),
    }));
    return { from: word.from, options: [...options, ...keywords] };
  };
  const ofDuckDb: CompletionSource = async (context) => {
    const word = wordAt(context);
    if (!word || !/^\w+$/.test(word.text)) return null;
    if (!known?.length) {
      const listed: Completion[] = JSON.parse(await functions());
      known = listed.map(called);
    }
    // Among a thousand functions, a loose match would bury the columns.
    const options = known.filter(({ label }) => label.startsWith(word.text.toLowerCase()));
    return { from: word.from, options };
  };
  return [ofProject, ofDuckDb];
}
