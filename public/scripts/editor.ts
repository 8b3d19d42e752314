// Imported on demand by app/src/ui/expression/editor.rs. Undo is the project's, except in a query.
import { autocompletion, closeCompletion } from "@codemirror/autocomplete";
import { history, historyKeymap, isolateHistory, standardKeymap } from "@codemirror/commands";
import { bracketMatching, HighlightStyle, syntaxHighlighting } from "@codemirror/language";
import { Annotation, EditorState, StateEffect, StateField } from "@codemirror/state";
import { Decoration, EditorView, keymap, lineNumbers, placeholder, tooltips } from "@codemirror/view";
import { classHighlighter, highlightCode, tags } from "@lezer/highlight";
import { completing } from "./completion.ts";
import { DuckDB } from "./dialect.ts";

/** Offsets are in UTF-16 units. */
type Underline = { from: number; to: number; message: string; is_error: boolean };

const fromProject = Annotation.define<boolean>();

const found = StateEffect.define<Underline[]>();

const mark = ({ from, to, message, is_error }: Underline) =>
  Decoration.mark({ class: is_error ? "wrong" : "doubtful", attributes: { title: message } }).range(from, to);

const problems = StateField.define({
  create: () => ({ marks: Decoration.none, isWrong: false }),
  update({ marks, isWrong }, change) {
    const underlines = change.effects.find((effect) => effect.is(found))?.value as Underline[] | undefined;
    if (!underlines) return { marks: marks.map(change.changes), isWrong };
    return {
      marks: Decoration.set(underlines.filter(({ from, to }) => from < to).map(mark), true),
      isWrong: underlines.some((it) => it.is_error),
    };
  },
  provide: (field) => [
    EditorView.decorations.from(field, ({ marks }) => marks),
    EditorView.contentAttributes.from(field, ({ isWrong }) => ({ "aria-invalid": String(isWrong) })),
  ],
});

const colours = HighlightStyle.define([
  { tag: [tags.keyword, tags.typeName], color: "var(--lookup)" },
  { tag: tags.string, color: "var(--join)" },
  { tag: [tags.number, tags.bool, tags.null], color: "var(--filter)" },
  { tag: tags.comment, color: "var(--soft)" },
]);

const keys = keymap.of([
  // An Esc that closes the list is used up. Any other belongs to the page.
  { key: "Escape", run: closeCompletion, stopPropagation: true },
  ...standardKeymap.filter((binding) => binding.mac !== "Ctrl-k"),
]);

export class Editor {
  private readonly view: EditorView;

  /** Takes the place of `field`, with its text, selection and focus. `names` and `functions` give JSON. */
  constructor(
    field: HTMLTextAreaElement,
    typed: (text: string) => void,
    names: () => string,
    functions: () => Promise<string>,
  ) {
    const hadFocus = document.activeElement === field;
    const isStep = field.closest("[data-query]") !== null;
    const isQuery = isStep || "ownUndo" in field.dataset;
    this.view = new EditorView({
      doc: field.value,
      selection: { anchor: field.selectionStart, head: field.selectionEnd },
      extensions: [
        // Otherwise a CR would be dropped, and the offsets after it would be wrong.
        EditorState.lineSeparator.of("\n"),
        EditorView.lineWrapping,
        EditorView.contentAttributes.of({ "aria-label": field.ariaLabel ?? "", tabindex: "0" }),
        EditorView.updateListener.of((update) => {
          const isOwn = update.transactions.some((change) => change.docChanged && !change.annotation(fromProject));
          if (isOwn) typed(update.state.doc.toString());
        }),
        EditorState.readOnly.of(field.readOnly),
        "ownUndo" in field.dataset ? [history(), keymap.of(historyKeymap)] : [],
        isStep ? [lineNumbers(), placeholder("SELECT … FROM model.datastore")] : [],
        problems,
        keys,
        DuckDB.language,
        syntaxHighlighting(colours),
        bracketMatching(),
        tooltips({ position: "fixed" }),
        autocompletion({ override: completing(names, functions, isQuery), icons: false, interactionDelay: 0 }),
      ],
    });
    field.replaceWith(this.view.dom);
    if (hadFocus) this.view.focus();
  }

  /** Replaces only what differs, so that the cursor stays where it was through an undo or a fix. */
  show(text: string, underlines: string): void {
    const old = this.view.state.doc.toString();
    const shorter = Math.min(old.length, text.length);
    let [from, kept] = [0, 0];
    while (from < shorter && old[from] === text[from]) from++;
    while (from + kept < shorter && old.at(-1 - kept) === text.at(-1 - kept)) kept++;
    this.view.dispatch({
      changes: old === text ? [] : { from, to: old.length - kept, insert: text.slice(from, text.length - kept) },
      // A replacement is an undo step of its own, however soon it follows or precedes typing.
      annotations: old === text ? [] : [fromProject.of(true), isolateHistory.of("full")],
      effects: found.of(JSON.parse(underlines)),
    });
  }

  focus(toEnd: boolean): void {
    if (toEnd) this.view.dispatch({ selection: { anchor: this.view.state.doc.length } });
    this.view.focus();
  }

  destroy(): void {
    this.view.destroy();
  }
}

export function upgrade(...parts: ConstructorParameters<typeof Editor>): Editor {
  return new Editor(...parts);
}

/** Colours the SQL that an element holds. public/styles/sql.css has the classes. */
export function highlight(code: Element): void {
  const sql = code.textContent ?? "";
  const parts = document.createDocumentFragment();
  const put = (text: string, className: string): void =>
    parts.append(className ? Object.assign(document.createElement("span"), { textContent: text, className }) : text);
  highlightCode(sql, DuckDB.language.parser.parse(sql), classHighlighter, put, () => parts.append("\n"));
  code.replaceChildren(parts);
}
