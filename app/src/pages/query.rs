//! A query of the warehouse.

use leptos::prelude::*;

use starwright_core::api::{AskQuery, Queried, Rows};
use starwright_core::design::browse::query;
use starwright_core::words::{counted, grouped};

use crate::server;
use crate::state::{App, Derived, Kept, context, latest};
use crate::ui::{Sheet, Wanted, button, downloads, failure, grid, hint, query_editor, text_field, when};

const FETCHED: u64 = 1_000;
const KEPT: &str = "starwright.query";

pub fn view(app: App) -> AnyView {
    let text = RwSignal::new(Kept::Always.get(KEPT).unwrap_or_default());
    // Where storage is forbidden, the text lasts as long as the page.
    Effect::new(move || _ = Kept::Always.set(KEPT, &text.read()));

    let (asked, at) = (RwSignal::new(None::<AskQuery>), RwSignal::new(None::<i64>));
    let found = latest(move || server::asking::<Queried>("query", AskQuery { first: Some(FETCHED), ..asked.get()? }));
    let is_lake = move || app.store.with(|project| context::warehouse(&project.settings).lake().is_some());
    let run = move || {
        let ask = AskQuery {
            sql: text.get_untracked(),
            at: at.get_untracked().filter(|_| untrack(is_lake)),
            ..AskQuery::default()
        };
        asked.set(Some(ask).filter(|ask| !ask.sql.trim().is_empty()));
    };
    let as_of = move || {
        let choose = move |text: String| match text.trim().parse() {
            Err(_) if !text.trim().is_empty() => app.notices.refuse(format!("`{text}` is not the number of a run")),
            number => {
                at.set(number.ok());
                run();
            }
        };
        let field =
            text_field("As left by run", move || at.get().map(|run| run.to_string()).unwrap_or_default(), choose);
        view! { <label class="as-of">"As left by run"{field.attr("placeholder", "latest")}</label> }.into_any()
    };
    let key = move |event: web_sys::KeyboardEvent| {
        if event.key() == "Enter" && (event.ctrl_key() || event.meta_key()) {
            event.prevent_default();
            run();
        }
    };
    let table = move |name: String| {
        let sql = query::of_table(&name);
        let open = move |_| {
            text.set(sql.clone());
            run();
        };
        view! { <li><button type="button" class="link" on:click=open>{name}</button></li> }
    };
    let tables = move || {
        app.store.with(|project| query::tables(project).into_iter().map(|(name, _)| table(name)).collect_view())
    };
    let shown = move || match found.answer.get() {
        Some(Ok(found)) => result(app, asked.get_untracked().unwrap_or_default(), found),
        Some(Err(error)) => failure(error),
        None if found.is_busy.get() => hint("Reading…"),
        None => hint("Write one SELECT, or choose a table. A query only reads the warehouse, and can't change it."),
    };
    view! {
        <main class="query">
            <div class="ask" on:keydown=key>
                {query_editor(app, text)}
                <div class="buttons">
                    {button("Run query", run).attr("class", "primary")}
                    {when(move || found.is_busy.get(), move || button("Stop", move || asked.set(None)))}
                    {when(is_lake, as_of)}
                    <span class="soft">"Ctrl+Enter runs it. Ctrl+Space lists tables and columns."</span>
                </div>
            </div>
            <section class="tables" aria-label="Tables"><h2 class="eyebrow">"Tables"</h2><ul>{tables}</ul></section>
            <div class="result" aria-busy=move || found.is_busy.get().to_string()>{shown}</div>
        </main>
    }
    .into_any()
}

fn result(app: App, ask: AskQuery, Queried { columns, rows, has_more, seconds }: Queried) -> AnyView {
    const CELLS: usize = 3000;
    let (total, page, start) = (rows.len(), (CELLS / columns.len().max(1)).clamp(10, 100), RwSignal::new(0));
    let sheet = Derived::new(move || {
        let rows = rows.iter().skip(start.get()).take(page).cloned().collect();
        Sheet::of(&Rows { columns: columns.clone(), rows, total: 0 }, None)
    });
    let all = format!("{}{}", if has_more { "The first " } else { "" }, counted(total as u64, "row"));
    let pager = (total > page).then(|| {
        let place = move || format!("{} to {}", grouped(start.get() as u64 + 1), grouped(total.min(start.get() + page) as u64));
        view! {
            <span class="soft">{place}</span>
            {button("Previous", move || start.update(|at| *at = at.saturating_sub(page))).attr("disabled", move || start.get() == 0)}
            {button("Next", move || start.update(|at| *at += page)).attr("disabled", move || start.get() + page >= total)}
        }
    });
    let whole = move || Some(("query".to_owned(), Wanted::Query(ask.clone())));
    view! {
        <div class="bar">
            <span role="status"><b>{all}</b><span class="soft">{format!(" in {} ms", (seconds * 1000.0) as u64)}</span></span>
            <span class="gap"></span>
            {pager}
            {downloads(app, whole, Vec::new())}
        </div>
        {grid(sheet, move || (total == 0).then_some(0))}
    }
    .into_any()
}
