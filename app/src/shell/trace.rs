//! The dialog that shows where a row came from, and where it went.

use leptos::prelude::*;
use starwright_core::api::{AskTrace, Direction, Hop, RowPath, RowTrace, Traced, TracedRows, Verdict};
use starwright_core::project::DatastoreRef;
use starwright_core::words::counted;

use crate::pages::href_of_place;
use crate::server;
use crate::state::{App, latest};
use crate::ui::{button, choice, dialog, failure, hint, keyed, when, worded};

/// Each row that was traced in the dialog. The last is shown.
type Trail = RwSignal<Vec<Traced>>;

pub fn view(app: App, of: Traced) -> AnyView {
    let (trail, first) = (RwSignal::new(vec![of.clone()]), of);
    let subject = move || trail.read().last().cloned();
    let found = latest(move || {
        let of = subject().filter(|it| !matches!(it, Traced::Row { values, .. } if values.is_empty()))?;
        server::asking::<RowTrace>("trace", app.store.drafted(AskTrace { of }))
    });
    let shown = move || match found.answer.get() {
        _ if found.is_busy.get() => hint("Reading the sources…"),
        None => hint("Give a value that the row has, such as its key."),
        Some(Err(error)) => failure(error),
        Some(Ok(trace)) => traced(app, trail, trace),
    };
    let datastore = move || match subject()? {
        Traced::Row { datastore, .. } => Some(datastore),
        _ => None,
    };
    let back = move || button("Back", move || trail.update(|all| drop(all.pop())));
    let body = view! {
        {keyed(datastore, move |datastore| datastore.map(|it| search(app, trail, it)).into_any())}
        <div class="paths" tabindex="0" role="group" aria-label="Trace" aria-busy=move || found.is_busy.get().to_string()>{shown}</div>
        <div class="buttons">{when(move || trail.read().len() > 1, back)}{button("Close", move || app.dialog.set(None))}</div>
    };
    let title = move || match subject().unwrap_or_else(|| first.clone()) {
        Traced::Row { datastore, .. } => format!("Trace a row of {datastore}"),
        Traced::Result { interface, .. } => format!("Trace a row of {interface}"),
        Traced::Reject { interface, id } => format!("Trace reject {id} of {interface}"),
    };
    dialog(app, title, body.into_any())
}

fn search(app: App, trail: Trail, datastore: DatastoreRef) -> AnyView {
    let (columns, key) = app.store.peek(|project| {
        let own = project.datastores.get(&datastore);
        let columns: Vec<String> = own.iter().flat_map(|it| it.columns.keys().cloned()).collect();
        (columns, own.and_then(|it| it.load_key().first().map(|name| (*name).to_owned())))
    });
    let (column, value) =
        (RwSignal::new(key.or(columns.first().cloned()).unwrap_or_default()), RwSignal::new(String::new()));
    Effect::new(move || {
        let Some(Traced::Row { values, .. }) = trail.read().last().cloned() else { return };
        if let Some((name, text)) = values.iter().find(|(name, _)| *name == column.get_untracked()).or(values.first()) {
            column.set(name.clone());
            value.set(text.clone().unwrap_or_default());
        }
    });
    let submit = move |event: web_sys::SubmitEvent| {
        event.prevent_default();
        let wanted = Some(value.get_untracked().trim().to_owned()).filter(|text| !text.is_empty());
        trail
            .write()
            .push(Traced::Row { datastore: datastore.clone(), values: vec![(column.get_untracked(), wanted)] });
    };
    let options = columns.into_iter().map(|name| (name.clone(), name)).collect();
    view! {
        <form class="wanted" on:submit=submit>
            "The row in which"
            {choice("Column", options, move || column.get(), move |name| column.set(name))}
            "is"
            <input type="text" aria-label="Value" autofocus spellcheck="false" autocomplete="off" bind:value=value />
            <button class="primary">"Trace"</button>
        </form>
    }
    .into_any()
}

fn traced(app: App, trail: Trail, RowTrace { rows, paths }: RowTrace) -> AnyView {
    if rows.as_ref().is_some_and(|it| it.rows.total == 0) {
        return hint("No row has that now.");
    }
    let path = |path: RowPath| {
        let heading = path.heading();
        let (last, is_onward) = (path.hops.len().saturating_sub(1), path.direction == Direction::To);
        // On the way to a target, only where it ends or goes wrong is shown in full.
        let is_folded = |index: usize, hop: &Hop| is_onward && index < last && hop.verdict == Verdict::Passed;
        let hops = path
            .hops
            .into_iter()
            .enumerate()
            .map(|(index, it)| hop(app, trail, is_folded(index, &it), it))
            .collect_view();
        view! { <section aria-label=heading.clone()><h3>{heading.clone()}</h3><ol>{hops}</ol></section> }
    };
    view! {
        {rows.map(|rows| table(trail, rows))}
        {paths.is_empty().then(|| hint("No interface loads or reads it."))}
        {paths.into_iter().map(path).collect_view()}
    }
    .into_any()
}

fn hop(app: App, trail: Trail, is_folded: bool, Hop { verdict, title, code, text, node, rows }: Hop) -> AnyView {
    let class = match verdict {
        Verdict::Passed => "ok",
        Verdict::Warned => "warning",
        Verdict::Stopped => "error",
        Verdict::Ended => "soft",
    };
    let title = match node.and_then(|(interface, node)| href_of_place(&node.place(&interface))) {
        // The dialog closes by itself only on the way to another page.
        Some(href) => {
            view! { <a href=href on:click=move |_| request_animation_frame(move || app.dialog.set(None))>{title}</a> }
                .into_any()
        }
        None => view! { <b>{title}</b> }.into_any(),
    };
    let is_folded = RwSignal::new(is_folded && rows.is_some());
    let unfold = move || button("Show", move || is_folded.set(false)).attr("class", "link").into_any();
    view! {
        <li data-verdict=verdict.word()>
            <span class=class role="img" aria-label=verdict.word()>{verdict.glyph()}</span>
            <div>{title}" "{(!code.is_empty()).then(|| view! { <code>{code}</code>" " })}<span>{worded(&text, &[], None)}</span>{when(move || is_folded.get(), unfold)}</div>
            {when(move || !is_folded.get(), move || rows.clone().map(|rows| table(trail, rows)).into_any())}
        </li>
    }
    .into_any()
}

fn table(trail: Trail, found: TracedRows) -> AnyView {
    let rows = found.placed();
    let side = |position: usize| if rows.columns[position].data_type.is_number() { "number" } else { "" };
    let line = |(index, row): (usize, &Vec<Option<String>>)| {
        let cell = |(position, value): (usize, &Option<String>)| {
            view! { <td class=side(position) class:null=value.is_none()>{value.clone().unwrap_or_else(|| "null".to_owned())}</td> }
        };
        let further = found.table.clone().map(|datastore| {
            let next = Traced::Row { datastore, values: found.rows.values(index) };
            view! { <td class="further"><button type="button" class="link" on:click=move |_| trail.write().push(next.clone())>"Trace it"</button></td> }
        });
        view! { <tr>{further}{row.iter().enumerate().map(cell).collect_view()}</tr> }
    };
    let heading = |(position, name): (usize, String)| view! { <th scope="col" class=side(position)>{name}</th> };
    let left_out = rows.total.saturating_sub(rows.rows.len() as u64);
    view! {
        <div class="rows" tabindex="0">
            <table>
                <thead><tr>
                    {found.table.is_some().then(|| view! { <td class="further"></td> })}
                    {rows.columns.iter().map(|it| it.name.clone()).enumerate().map(heading).collect_view()}
                </tr></thead>
                <tbody>{rows.rows.iter().enumerate().map(line).collect_view()}</tbody>
            </table>
            {(left_out > 0).then(|| hint(format!("and {}", counted(left_out, "more row"))))}
        </div>
    }
    .into_any()
}
