//! The edits beside what is on disk.

use leptos::prelude::*;

use starwright_core::api::FileChange;
use starwright_core::design::edit::{DiffLine, Pair, Workspace, side_by_side};

use crate::state::App;
use crate::ui::{button, dialog, hint, keyed};

/// Unchanged lines that are shown on each side of a difference.
const CONTEXT: usize = 12;

pub fn view(app: App) -> AnyView {
    let has_conflict = move || !app.store.workspace.read().conflicts().is_empty();
    let title = move || if has_conflict() { "Conflict with a change on disk" } else { "Changes" }.to_owned();
    dialog(app, title, keyed(has_conflict, move |has| if has { super::conflicts::view(app) } else { edits(app) }))
}

fn edits(app: App) -> AnyView {
    let (store, close) = (app.store, move || app.dialog.set(None));
    let files = move || {
        let one = |it: &FileChange| compared(&it.path, [it.base.as_deref(), it.text.as_deref()], ["On disk", "Yours"]);
        store.changes.get().unwrap_or_default().iter().map(one).collect_view()
    };
    let discard = move || {
        close();
        store.workspace.update(Workspace::discard);
    };
    view! {
        {hint("These edits are kept in this browser until you save or discard them.")}
        <div class="versions" tabindex="0" role="group" aria-label="Both versions">{files}</div>
        <div class="buttons">{button("Discard all", discard).attr("class", "danger")}{button("Close", close)}</div>
    }
    .into_any()
}

/// Two texts of one file or setting, each under its title.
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
                    <th scope="col" colspan="2">{[titles[0], old.map_or(": not there", |_| "")].concat()}</th>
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
