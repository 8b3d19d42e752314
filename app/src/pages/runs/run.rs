//! One run: its timeline, its steps, and what it delivered.

use leptos::prelude::*;
use starwright_core::api::{AskRun, Delivery, Run, Status, StepRun};

use super::{GOING, duration, followed, local_time, percent, step, tags, unanswered, undo};
use crate::state::{App, Derived};
use crate::ui::{
    each, edit_button, failure_with, heading, hint, keyed, questions, run_status, status, step_status, when,
};

pub fn view(app: App, id: i64) -> AnyView {
    let found = followed(app, format!("runs/{id}"), |run: &Run| GOING.filter(|_| !run.status.is_over()));
    let run = Derived::new(move || found.answer.get().and_then(Result::ok).map(|run| Run { steps: Vec::new(), ..run }));
    let positions =
        move || (0..found.answer.read().iter().flatten().map(|run| run.steps.len()).sum()).collect::<Vec<usize>>();
    let step_at = move |position: usize| {
        Derived::new(move || {
            found.answer.read().iter().flatten().find_map(|run| run.steps.get(position).cloned()).unwrap_or_default()
        })
    };
    let holds = move |test: fn(&Run) -> bool| run.read().as_ref().is_some_and(test);
    let is_over = Derived::new(move || holds(|run| run.status.is_over()));
    Effect::new(move |_| is_over.get().then(|| app.runs.refresh()));
    let asked = Derived::new(move || run.read().as_ref().map(|run| run.ask.clone()));
    Effect::new(move || app.runs.on_page.set(asked.get()));
    on_cleanup(move || app.runs.on_page.set(None));
    // Its steps matter here only once they have stopped changing.
    let ended =
        Derived::new(move || found.answer.with(|it| it.iter().flatten().find(|run| run.status.is_over()).cloned()));
    let seconds = Derived::new(move || run.read().as_ref().map_or(0.0, |run| run.seconds));

    let resume = move || app.runs.ask(AskRun { resume: Some(id), ..AskRun::default() });
    let resume = move || {
        edit_button("Resume", resume)
            .attr("class", "primary")
            .attr("title", "Continues without repeating the steps that committed")
            .into_any()
    };
    let is_undoing = RwSignal::new(false);
    let undo_button = move || edit_button("Undo this run", move || is_undoing.set(true));
    let undone = move || {
        let run = run.get()?;
        let changes = run.undo.as_ref().filter(|_| run.status.has_loaded()).map(undo::changes);
        run.undo.is_some().then(|| view! { <p>{format!("This is the {}.", run.subject())}</p>{changes} })
    };
    let head = move || {
        let run = run.get()?;
        Some(
            view! { {ended.with(|ended| run_status(ended.as_ref().unwrap_or(&run)))}{tags(run.notes())}<span class="soft">{format!("{} · {}", local_time(run.started), duration(run.seconds))}</span> },
        )
    };
    let news = Derived::new(move || {
        run.get().map(|run| (run.error, run.fixes, remark(run.status, run.ask.rehearse, run.waiting_for)))
    });
    let news = move || {
        news.get().map(|(error, fixes, remark)| (error.map(|it| failure_with(&it, &fixes, None)), remark.map(hint)))
    };
    let deliveries = move || {
        let all = run.get().map(|run| run.deliveries).filter(|all| !all.is_empty())?;
        Some(view! { {heading("Afterwards")}<ul class="list">{all.into_iter().map(delivery).collect_view()}</ul> })
    };
    let timeline = move || {
        view! {
            {heading("Timeline")}
            <ol class="lanes">{each(positions, move |position| lane(position, step_at(position), seconds))}</ol>
        }
        .into_any()
    };
    let steps =
        move |is_rehearsal| each(positions, move |position| step::view(app, position, step_at(position), is_rehearsal));
    view! {
        <main class="page run">
            <div class="title">
                <h2>{format!("Run {id}")}</h2>
                {when(move || holds(|run| !run.status.is_over()), move || edit_button("Cancel run", move || app.runs.cancel(id)))}
                {when(move || ended.read().as_ref().is_some_and(|run| run.can_resume() && !run.is_asking()), resume)}
                {when(move || holds(Run::can_undo), undo_button)}
            </div>
            {unanswered(found)}
            <p class="facts">{head}</p>
            {undone}
            {news}
            {when(move || holds(|run| run.loaded_a_copy), || hint(Run::LOADED_A_COPY))}
            {when(move || is_undoing.get(), move || undo::question(app, id, is_undoing))}
            {move || ended.read().as_ref().map(|run| questions(app, run))}
            {when(move || !positions().is_empty(), timeline)}
            {deliveries}
            {when(move || !positions().is_empty(), || heading("Steps"))}
            {keyed(move || holds(|run| run.ask.rehearse), steps)}
        </main>
    }
    .into_any()
}

fn remark(status: Status, is_rehearsal: bool, waiting_for: Option<String>) -> Option<String> {
    let text = match status {
        _ if waiting_for.is_some() => return waiting_for.map(|reason| format!("Waiting: {reason}.")),
        _ if is_rehearsal => "A rehearsal is a dry run on a copy of the warehouse, and changes nothing.",
        Status::Interrupted => {
            "Its process ended before it did. What had committed stays, and the rest was rolled back."
        }
        Status::Cancelled => "What had committed stays, and the rest was rolled back.",
        _ => return None,
    };
    Some(text.to_owned())
}

fn lane(position: usize, step: Derived<StepRun>, whole: Derived<f64>) -> AnyView {
    let state = Derived::new(move || step.read().status);
    let show = move |_| document().get_element_by_id(&step::id(position)).iter().for_each(|it| it.scroll_into_view());
    let has_run = move || step.read().seconds > 0.0;
    view! {
        <li>
            <button type="button" class="link name" on:click=show>{move || step.read().interface.clone()}</button>
            {keyed(move || (state.get().word(), step.read().is_asking()), move |_| step_status(&step.read()))}
            <span class="track">
                <span
                    class=move || format!("span {}", state.get().word())
                    hidden=move || !has_run()
                    style:left=move || percent(step.read().offset, whole.get())
                    style:width=move || percent(step.read().seconds, whole.get())
                ></span>
            </span>
            <small>{move || has_run().then(|| duration(step.read().seconds))}</small>
        </li>
    }
    .into_any()
}

fn delivery(Delivery { name, has_failed, outcome }: Delivery) -> AnyView {
    let state = status(if has_failed { Status::Failed } else { Status::Succeeded });
    view! { <li><b>{name}</b>{state}<span class="problem">{outcome}</span></li> }.into_any()
}
