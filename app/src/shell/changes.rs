//! The edits beside what is on disk, and the choice to make where someone else has changed the same file.

use leptos::prelude::*;

use starwright_core::design::edit::{DiffLine, Pair, Workspace, side_by_side};
use starwright_core::words::listed;

use crate::state::{App, Derived};
use crate::ui::{button, dialog, failure, hint, keyed};

/// Unchanged lines that are shown on each side of a difference.
const CONTEXT: usize = 12;

pub fn view(app: App) -> AnyView {
    let store = app.store;
    let conflicts = Derived::new(move || store.workspace.read().conflicts());
    let has_conflict = move || !conflicts.read().is_empty();
    let close = move || app.dialog.set(None);
    let summary = move || match conflicts.get() {
        theirs if theirs.is_empty() => hint("These edits are kept in this browser until you save or discard them."),
        theirs => failure(format!("Nothing was written, because someone else has changed {}.", listed(theirs.keys()))),
    };
    let files = move || {
        let (theirs, workspace) = (conflicts.get(), store.workspace.get());
        let changes = store.changes.get().unwrap_or_default();
        let shown = changes.iter().filter(|change| theirs.is_empty() || theirs.contains_key(&change.path));
        let disk = |path: &String| workspace.disk().get(path).map(|text| &**text);
        shown.map(|it| compared(&it.path, [disk(&it.path), it.text.as_deref()], ["On disk", "Yours"])).collect_view()
    };
    let choices = move |has_conflict| {
        let take = move || {
            let theirs = conflicts.get_untracked();
            close();
            store.workspace.write().accept(&theirs);
        };
        let keep = move || {
            store.save_over(conflicts.get_untracked());
            close();
        };
        let discard = move || {
            close();
            store.workspace.update(Workspace::discard);
        };
        match has_conflict {
            true => view! { {button("Take theirs", take)}{button("Overwrite with mine", keep)} }.into_any(),
            false => button("Discard all", discard).attr("class", "danger").into_any(),
        }
    };
    let body = view! {
        {summary}
        <div class="versions" tabindex="0" role="group" aria-label="Both versions">{files}</div>
        <div class="buttons">{keyed(has_conflict, choices)}{button("Close", close)}</div>
    };
    dialog(
        app,
        move || if has_conflict() { "Conflict with a change on disk" } else { "Changes" }.to_owned(),
        body.into_any(),
    )
}

/// Two texts of one file, each under its title.
pub fn compared(path: &str, [old, new]: [Option<&str>; 2], titles: [&str; 2]) -> AnyView {
    let pairs = side_by_side(old.unwrap_or_default(), new.unwrap_or_default());
    let is_near = |index: usize| {
        pairs.iter().skip(index.saturating_sub(CONTEXT)).take(index.min(CONTEXT) + CONTEXT + 1).any(|it| it.differs)
    };
    let row = |(index, pair): (usize, &Pair)| match (is_near(index), index == 0 || is_near(index - 1)) {
        (true, _) => {
            let [left, right] = pair.sides;
            Some(view! { <tr>{cells(left, pair.differs, true)}{cells(right, pair.differs, false)}</tr> }.into_any())
        }
        (false, true) => Some(view! { <tr><td colspan="4" class="same">"⋯ the same in both"</td></tr> }.into_any()),
        (false, false) => None,
    };
    view! {
        <table>
            <caption>{path.to_owned()}</caption>
            <colgroup><col class="number" /><col /><col class="number" /><col /></colgroup>
            <thead>
                <tr>
                    <th scope="col" colspan="2">{[titles[0], old.map_or(": no such file", |_| "")].concat()}</th>
                    <th scope="col" colspan="2">{[titles[1], new.map_or(": deleted", |_| "")].concat()}</th>
                </tr>
            </thead>
            <tbody>{pairs.iter().enumerate().filter_map(row).collect_view()}</tbody>
        </table>
    }
    .into_any()
}

fn cells(line: Option<DiffLine>, differs: bool, is_old: bool) -> AnyView {
    let text = line.map(|line| line.text.to_owned());
    let text = match (differs && line.is_some(), is_old) {
        (false, _) => text.into_any(),
        (true, true) => view! { <del>{text}</del> }.into_any(),
        (true, false) => view! { <ins>{text}</ins> }.into_any(),
    };
    view! { <td class="number">{line.map(|line| line.number)}</td><td>{text}</td> }.into_any()
}
