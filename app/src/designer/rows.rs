//! The selection's rows, with those marked that a load would reject.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::pending;
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;
use starwright_core::api::{AskPreview, Exported, MarkedRows};
use starwright_core::design::canvas::{Part, Spot};
use starwright_core::diagnostic::Diagnostic;
use starwright_core::flow::{Flow, Node};
use starwright_core::inspect::validate::is_loaded;
use starwright_core::words::counted;

use super::Designer;
use super::measures::field_of;
use crate::later::after_paint;
use crate::preview::{PAUSE_MS, ROWS_SHOWN, Sampled, Validated};
use crate::server;
use crate::state::{Derived, Latest, latest, variables};
use crate::ui::{Sheet, Wanted, button, downloads, failure, grid, hint, traceable, variable_fields, when, worded};

#[derive(Clone)]
struct Shown {
    node: Node,
    rows: Option<Arc<MarkedRows>>,
    /// Where the rows were validated as they were computed.
    validated: Option<Validated>,
    /// `None` for all of the data, from the server.
    sampled: Option<Sampled>,
}

impl Shown {
    /// Of all of the node's rows, where listing them has told it.
    fn total(&self) -> Option<u64> {
        let rows = &self.rows.as_ref()?.rows;
        (self.sampled.is_none() || self.validated.is_some() || rows.rows.len() < ROWS_SHOWN).then_some(rows.total)
    }
}

/// What stands above the rows, or in their place.
#[derive(Clone, PartialEq)]
enum Body {
    Rows { warnings: Vec<String> },
    Failed(String),
    Stopped,
    Hint(&'static str),
}

/// Whether a variable has no value. It would count as NULL, and give rows that no run gives.
fn lacks_values(designer: Designer) -> bool {
    designer.analysis.flow.read().variables.iter().any(|variable| variable.value.is_none())
}

async fn on_sample(sampled: Sampled, node: Node, only_rejected: bool) -> Result<Shown, String> {
    let (plain, is_loaded) = (sampled.rows(&node).await, is_loaded(&sampled.typed.flow, &node));
    // An expression that fails on some rows fails the plain query, but costs a load only those rows.
    let validated = match is_loaded && (only_rejected || plain.is_err()) {
        true => sampled.validated(only_rejected).await?,
        false => None,
    };
    let rows = validated.as_ref().map_or(plain, |validated| Ok(Some(validated.rows.clone())))?;
    Ok(Shown { node, rows, validated, sampled: Some(sampled) })
}

#[derive(Clone, Copy)]
struct Preview {
    designer: Designer,
    node: Derived<Node>,
    shown: Latest<Shown>,
    /// The rows don't wait for their count.
    count: Latest<(Node, u64)>,
    validated: Latest<Option<Validated>>,

    /// All rows may take long, so the request holds only for the node and the flow that it was made for.
    wants_whole: RwSignal<Option<(Node, Arc<Flow>)>>,
    only_rejected: RwSignal<bool>,
}

impl Preview {
    fn start(designer: Designer) -> Self {
        let Designer { app, analysis, selection, .. } = designer;
        // A column's mapping is of one dataset, and the target as a whole is of them all.
        let node = Derived::new(move || match selection.get() {
            Some(Spot { part: Part::Target, column })
                if column.is_none() || analysis.flow.read().body.branches.len() == 1 =>
            {
                Node::Result
            }
            Some(spot) => designer.node(&spot.part),
            None => Node::Result,
        });
        let (work, wants_whole, only_rejected) = (analysis.work, RwSignal::new(None), RwSignal::new(false));
        let shown = latest(move || {
            let (node, flow) = (node.get(), analysis.flow.get());
            let has_result = !flow.body.columns.is_empty() || !matches!(node, Node::Result | Node::Mapping { .. });
            if !flow.has_sources() || !has_result || lacks_values(designer) || work.is_stopped.get() {
                return None;
            }
            if !analysis.needs_server.get() && wants_whole.get() != Some((node.clone(), flow.clone())) {
                let only_rejected = only_rejected.get();
                return work.ask(move |sampled| on_sample(sampled, node, only_rejected));
            }
            app.store.data.track();
            let ask = AskPreview { interface: flow.body.name.clone(), node: node.clone(), limit: ROWS_SHOWN };
            let whole = async move {
                TimeoutFuture::new(PAUSE_MS).await;
                let rows = server::post("preview", app.store.drafted(ask)).await?;
                Ok(Shown { node, rows: Some(rows), validated: None, sampled: None })
            };
            Some(whole.boxed_local())
        });
        Effect::new(move || work.is_listing.set(shown.is_busy.get()));
        on_cleanup(move || _ = work.is_listing.try_set(false));
        let count = latest(move || {
            if shown.is_busy.get() {
                return Some(pending().boxed_local());
            }
            let Shown { node, rows, sampled, .. } = shown.answer.get()?.ok().filter(|it| it.total().is_none())?;
            let sampled = rows.and(sampled)?;
            let count = async move {
                after_paint().await;
                Ok((node.clone(), sampled.count(&node).await?))
            };
            Some(count.boxed_local())
        });
        let validated = latest(move || {
            let Shown { node, validated: None, sampled: Some(sampled), .. } = shown.fresh()?.ok()? else { return None };
            is_loaded(&sampled.typed.flow, &node).then_some(())?;
            work.afterwards(|sampled| async move { sampled.validated(false).await })
        });
        Self { designer, node, shown, count, validated, wants_whole, only_rejected }
    }

    /// Rows of the same node stay while newer ones are computed, so that typing doesn't flicker.
    fn answer(self) -> Option<Result<Shown, String>> {
        let (node, is_busy) = (self.node.get(), self.shown.is_busy.get());
        let answer = self.shown.answer.get().filter(|it| it.as_ref().map_or(!is_busy, |it| it.node == node))?;
        Some(answer.map(|shown| match self.validated.fresh() {
            Some(Ok(Some(validated))) => {
                Shown { rows: Some(validated.rows.clone()), validated: Some(validated), ..shown }
            }
            _ => shown,
        }))
    }

    /// The count from before the last edit stands until the new one comes.
    fn total(self) -> Option<u64> {
        let shown = self.answer()?.ok()?;
        let counted = self.count.answer.get().and_then(Result::ok).filter(|(node, _)| *node == shown.node);
        shown.total().or(counted.map(|(_, count)| count))
    }

    fn sheet(self) -> Option<Sheet> {
        let (Shown { rows, validated, .. }, selection) = (self.answer()?.ok()?, self.designer.selection.get());
        let (MarkedRows { rows, flaws }, start) =
            (rows.as_deref()?, validated.map_or("", |_| "A load would reject this: "));
        Some(Sheet::of(rows, selection.as_ref().and_then(field_of).as_deref()).with_flaws(flaws, start))
    }

    fn caption(self) -> Option<String> {
        let Designer { selection, scene, analysis, .. } = self.designer;
        let Shown { node, rows, sampled, validated } = self.answer()?.ok()?;
        let part = selection.get().map_or(Part::Target, |spot| spot.part);
        let title = scene.read().card(&part)?.title.clone();
        let has_totals = part == Part::Target && analysis.flow.read().body.branches.iter().any(|it| it.is_grouped);
        let origin = match sampled.map(|sampled| sampled.samples) {
            Some(samples) if samples.are_kept => "an earlier sample, as the server can't be reached",
            Some(samples) if samples.are_whole() => "the whole of its sources",
            Some(_) if has_totals => "a sample, so totals may be partial",
            Some(_) => "a sample",
            None => "all of the data",
        };
        // The count of rejects needs the title's room.
        let title = if validated.is_some() { String::new() } else { format!("{title} · ") };
        let total = validated.map(|validated| validated.total).or_else(|| self.total());
        let extent = match (node, analysis.flow.read().body.branches.len()) {
            (Node::Result, datasets @ 2..) => format!(" of {datasets} datasets combined,"),
            (Node::Mapping { dataset }, 2..) => format!(" of dataset {} alone,", dataset + 1),
            _ => String::new(),
        };
        rows.map(|_| {
            format!("{title}{}{extent} from {origin}", total.map_or("rows".to_owned(), |it| counted(it, "row")))
        })
    }

    fn body(self) -> Body {
        let analysis = self.designer.analysis;
        let is_of_value =
            |it: &&Diagnostic| it.is_error() && it.place.path.first().is_some_and(|key| key == "variables");
        let wrong_value: Vec<String> =
            analysis.problems.read().iter().filter(is_of_value).map(|it| it.message.clone()).collect();
        match self.answer() {
            _ if !wrong_value.is_empty() => Body::Failed(wrong_value.join("\n")),
            Some(Ok(Shown { rows: Some(_), node, validated, sampled })) => {
                let mut warnings = sampled.map(|sampled| sampled.samples.warnings()).unwrap_or_default();
                if matches!(node, Node::Result | Node::Mapping { .. })
                    && analysis.problems.read().iter().any(Diagnostic::is_error)
                {
                    warnings.push("the interface has errors, and these rows leave out whatever has one".to_owned());
                }
                let failure = self.validated.fresh().and_then(Result::err);
                warnings.extend(failure.map(|error| format!("what a load would reject can't be told: {error}")));
                let uncounted = self.count.fresh().and_then(Result::err).filter(|_| validated.is_none());
                warnings.extend(uncounted.map(|error| format!("this fails on a later row: {error}")));
                Body::Rows { warnings }
            }
            Some(Ok(_)) => Body::Hint("There are no rows to show until this is complete and has no errors."),
            Some(Err(error)) => Body::Failed(error),
            None if lacks_values(self.designer) => {
                Body::Hint("There are no rows to show until each variable above has a value.")
            }
            None if analysis.work.is_stopped.get() => Body::Stopped,
            None if self.shown.is_busy.get() => Body::Hint("Computing…"),
            None => Body::Hint(
                "Select a source, join or filter to see its rows. The target has rows once a column is mapped.",
            ),
        }
    }

    /// With a server it is of all the data, unless only the sample's rejects are shown.
    fn download(self) -> AnyView {
        let (app, rows) = (self.designer.app, move || self.answer()?.ok()?.rows);
        let what = move || {
            let interface = self.designer.analysis.flow.read().body.name.clone();
            let of = match app.store.is_link() || self.only_rejected.get() {
                true => Exported::Rows(rows()?.rows.clone()),
                false => Exported::Node { interface: interface.clone(), node: self.node.get() },
            };
            Some((interface, Wanted::Export(of)))
        };
        let has_rows = move || self.shown.answer.with(|it| matches!(it, Some(Ok(Shown { rows: Some(_), .. }))));
        when(has_rows, move || downloads(app, what, Vec::new()))
    }

    fn rejects(self) -> AnyView {
        let count = Derived::new(move || Some(self.answer()?.ok()?.validated?.rejected));
        let toggle = move || {
            view! {
                <label class="check warning" title="Rows of the sample that a load would reject">
                    <input type="checkbox" bind:checked=self.only_rejected />
                    {move || count.get().map(|count| format!("Only the {}", counted(count, "reject")))}
                </label>
            }
            .into_any()
        };
        when(move || count.get().is_some(), toggle)
    }
}

pub fn view(designer: Designer) -> AnyView {
    let Designer { app, analysis, .. } = designer;
    let (preview, has_server) = (Preview::start(designer), !app.store.is_link());
    let sheet = Derived::new(move || preview.sheet().unwrap_or_default());

    let open_variables = Derived::new(move || {
        let (used, values) = (analysis.flow.get(), app.store.values());
        let names = used.variables.iter().map(|it| it.name.clone());
        names.filter(|name| app.store.with(|project| variables::is_open(project, &values, name))).collect::<Vec<_>>()
    });
    let subject = move |row| {
        let Shown { node, rows, .. } = preview.answer()?.ok()?;
        super::traced::subject(&analysis.flow.read(), &node, rows?.rows.values(row))
    };
    let body = Derived::new(move || preview.body());
    let drawn = move || match body.get() {
        Body::Rows { warnings } => {
            let warning =
                |text: String| view! { <p class="problem warning">"▲ Warning: "{worded(&text, &[], None)}</p> };
            warnings.into_iter().map(warning).collect_view().into_any()
        }
        Body::Failed(error) => failure(error),
        Body::Hint(text) => hint(text),
        Body::Stopped => view! {
            {hint("Stopped. The next edit or selection starts the preview again.")}
            {button("Try again", move || analysis.work.is_stopped.set(false))}
        }
        .into_any(),
    };
    let link = |text, act: Box<dyn Fn() + Send + Sync>| {
        view! { <button type="button" class="link" on:click=move |_| act()>{text}</button> }.into_any()
    };
    let offers_whole =
        move || preview.answer().is_some_and(|it| it.map_or(true, |it| it.sampled.is_some() && it.rows.is_some()));
    let whole = move || {
        let ask = move || preview.wants_whole.set(Some((preview.node.get(), analysis.flow.get())));
        link("Preview on all rows", Box::new(ask))
    };
    let offers_test = move || {
        let has_rows =
            preview.answer().is_some_and(|it| it.is_ok_and(|it| it.rows.is_some() && it.node == Node::Result));
        has_server && has_rows && app.nav.route.read().tab != crate::state::Tab::Tests
    };
    let refresh = move || link("Refresh", Box::new(move || app.store.data.notify()));
    let jobs = [preview.shown.is_busy, preview.count.is_busy, preview.validated.is_busy, analysis.counts.is_busy()];
    let is_working = Derived::new(move || jobs.iter().any(Get::get));
    let stop = move || button("Stop", move || analysis.work.is_stopped.set(true)).attr("class", "stop").into_any();
    view! {
        <div class="bar">
            <span class="soft name">{move || preview.caption()}</span>
            {when(move || is_working.get(), stop)}
            {preview.rejects()}
            {when(move || has_server && preview.answer().is_some(), refresh)}
            {when(move || has_server && offers_whole(), whole)}
            {when(offers_test, move || super::tests::make_button(designer).attr("class", "link").into_any())}
            </div>
        <div class="railed">
            <div class="answer" aria-busy=move || preview.shown.is_busy.get().to_string()>
                {variable_fields(app, move || open_variables.get())}
                {drawn}
                {when(move || matches!(*body.read(), Body::Rows { .. }), move || traceable(app, grid(sheet, move || preview.total()), subject))}
            </div>
            {preview.download()}
        </div>
    }
    .into_any()
}
