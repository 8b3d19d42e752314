//! Starting a run and following it.

use std::sync::Arc;

use futures::lock::Mutex;
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::{AskRun, Failure, LastSteps, Question, Run};

use super::{Dialog, Notices, Store, variables};
use crate::server;

const POLL_MS: u32 = 200;
const MAX_POLLS_HELD: u32 = 100;

/// The last run that was asked for on this page.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    /// `None` for a run that is shown on a page of its own.
    pub interface: Option<String>,
    /// `None` until the server has replied.
    pub run: Option<Result<Run, Failure>>,
}

#[derive(Clone, Copy)]
pub struct Runs {
    pub last: RwSignal<LastSteps>,
    pub attempt: RwSignal<Option<Attempt>>,
    pub is_running: RwSignal<bool>,
    /// What was asked of the run whose page is open.
    pub on_page: RwSignal<Option<AskRun>>,
    /// An edit is about to be completed, so a run waits before it saves.
    pub is_held: RwSignal<bool>,
    /// The runs that are going or waiting, so that a double click starts only one.
    asked: StoredValue<Vec<AskRun>>,
    turn: StoredValue<Arc<Mutex<()>>>,
    store: Store,
    notices: Notices,
    dialog: RwSignal<Option<Dialog>>,
}

impl Runs {
    pub(super) fn start(store: Store, notices: Notices, dialog: RwSignal<Option<Dialog>>) -> Self {
        let runs = Self {
            last: RwSignal::default(),
            attempt: RwSignal::new(None),
            is_running: RwSignal::new(false),
            on_page: RwSignal::new(None),
            is_held: RwSignal::new(false),
            asked: StoredValue::default(),
            turn: StoredValue::default(),
            store,
            notices,
            dialog,
        };
        Effect::new(move || {
            if !store.is_link() && !store.is_offline.get() {
                runs.refresh();
            }
        });
        Effect::watch(move || store.loads.track(), move |(), _, _| spawn_local(runs.hear_of_others()), false);
        runs
    }

    /// A run from a terminal, a schedule or another tab changes the rows on this page too.
    async fn hear_of_others(self) {
        let Ok(last) = server::get::<LastSteps>("last-steps").await else { return };
        let runs = |last: &LastSteps| last.values().map(|(run, step)| (*run, step.status)).collect::<Vec<_>>();
        if !self.is_running.get_untracked() && runs(&last) != runs(&self.last.read_untracked()) {
            self.last.set(last);
            self.store.data.notify();
        }
    }

    pub fn refresh(self) {
        spawn_local(self.read_last());
    }

    async fn read_last(self) {
        if let Ok(last) = server::get("last-steps").await
            && *self.last.read_untracked() != last
        {
            self.last.set(last);
        }
    }

    /// Saves, then loads one interface or all.
    pub fn run(self, interface: Option<String>) {
        self.begin(interface.clone(), AskRun { select: interface.into_iter().collect(), ..AskRun::default() });
    }

    /// Agrees to just what the question showed, if there was one.
    pub fn reload(self, interface: String, question: Option<&Question>) {
        let accept = question.map(Question::answer).into_iter().collect();
        let ask = AskRun { select: vec![interface.clone()], reload: true, accept, ..AskRun::default() };
        self.begin(Some(interface), ask);
    }

    /// Saves, then starts a run that gets a page of its own.
    pub fn ask(self, ask: AskRun) {
        self.begin(None, ask);
    }

    pub fn cancel(self, id: i64) {
        spawn_local(async move {
            let reply = server::post_for_bytes(&format!("runs/{id}/cancel"), ()).await;
            reply.err().into_iter().for_each(|error| self.notices.refuse(error));
        });
    }

    /// Saves, and starts a run that is shown under the interface, or else on a page of its own. It waits for the run
    /// before it to end.
    pub fn begin(self, interface: Option<String>, ask: AskRun) {
        let ask = AskRun { confirm_deletions: true, ..ask };
        if self.asked.read_value().contains(&ask) {
            return;
        }
        super::commit_field();
        if !variables::lacking(self.store, &ask).is_empty() {
            return self.dialog.set(Some(Dialog::Values(interface, ask)));
        }
        self.asked.write_value().push(ask.clone());
        self.is_running.set(true);
        spawn_local(async move {
            let turn = self.turn.get_value();
            let _turn = turn.lock().await;
            for _ in (0..MAX_POLLS_HELD).take_while(|_| self.is_held.get_untracked()) {
                TimeoutFuture::new(POLL_MS).await;
            }
            if self.store.save().await {
                self.follow(interface, ask.clone()).await;
            }
            self.asked.write_value().retain(|it| *it != ask);
            self.read_last().await;
            self.store.data.notify();
            self.is_running.set(!self.asked.read_value().is_empty());
        });
    }

    async fn follow(self, interface: Option<String>, ask: AskRun) {
        let show = |run| self.attempt.set(Some(Attempt { interface: interface.clone(), run }));
        show(None);
        let mut reply: Result<Run, _> = server::post("runs", ask).await;
        loop {
            show(Some(reply.clone().map_err(|error| error.failure)));
            let Some(run) = reply.ok().filter(|run| !run.status.is_over()) else { break };
            TimeoutFuture::new(POLL_MS).await;
            reply = match server::get(&format!("runs/{}", run.id)).await {
                // The run goes on, whether or not the server can be reached.
                Err(error) if error.status.is_none() => Ok(run),
                other => other,
            };
        }
    }
}
