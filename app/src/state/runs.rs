//! Starting a run and following it.

use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;
use leptos::task::spawn_local;
use starwright_core::api::{AskRun, Failure, LastSteps, Run};

use super::Store;
use crate::server;

const POLL_MS: u32 = 200;

/// The last run that was asked for on this page.
#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    /// `None` for a run of everything.
    pub interface: Option<String>,
    /// `None` until the server has replied.
    pub run: Option<Result<Run, Failure>>,
}

#[derive(Clone, Copy)]
pub struct Runs {
    pub last: RwSignal<LastSteps>,
    pub attempt: RwSignal<Option<Attempt>>,
    pub is_running: RwSignal<bool>,
    store: Store,
}

impl Runs {
    pub(super) fn start(store: Store) -> Self {
        let runs =
            Self { last: RwSignal::default(), attempt: RwSignal::new(None), is_running: RwSignal::new(false), store };
        Effect::new(move || {
            if !store.is_link() && !store.is_offline.get() {
                spawn_local(runs.refresh());
            }
        });
        runs
    }

    async fn refresh(self) {
        if let Ok(last) = server::get("last-steps").await {
            self.last.set(last);
        }
    }

    /// Saves, then loads one interface or all.
    pub fn run(self, interface: Option<String>, discard: Vec<String>) {
        if self.is_running.get_untracked() {
            return;
        }
        crate::ui::commit_field();
        self.is_running.set(true);
        spawn_local(async move {
            if self.store.save().await {
                self.follow(interface, discard).await;
                self.refresh().await;
                self.store.data.notify();
            }
            self.is_running.set(false);
        });
    }

    async fn follow(self, interface: Option<String>, discard: Vec<String>) {
        let show = |run| self.attempt.set(Some(Attempt { interface: interface.clone(), run }));
        show(None);
        let ask = AskRun { select: interface.iter().cloned().collect(), discard, ..AskRun::default() };
        let mut reply: Result<Run, _> = server::post("runs", ask).await;
        loop {
            show(Some(reply.clone().map_err(|error| error.failure)));
            let Some(run) = reply.ok().filter(|run| !run.status.is_over()) else { break };
            TimeoutFuture::new(POLL_MS).await;
            reply = server::get(&format!("runs/{}", run.id)).await;
        }
    }
}
