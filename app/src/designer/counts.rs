//! The counts of the open dataset's joins, filters and lookups. Where the samples leave out rows, the server counts all
//! of them in the background.

use futures::FutureExt;
use futures::future::pending;
use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;
use starwright_core::api::{AskCounts, NodeCounts};
use starwright_core::design::edit::Site;
use starwright_core::flow::{Flow, Node};
use starwright_core::inspect::sample;
use std::sync::Arc;

use crate::preview::{Sampled, Work};
use crate::server;
use crate::state::{App, Derived, Latest, latest};

/// The server reads every source for it, so it waits for a longer pause in the typing than a preview does.
const PAUSE_MS: u32 = 400;

/// What is known of one node's [counts](NodeCounts).
#[derive(Clone, PartialEq)]
pub enum Counted {
    All(Vec<u64>),
    /// Only their ratios stand for those of all rows.
    Sample(Vec<u64>),
    /// The sample's would mislead. The server is counting, or it can't.
    Awaited,
    Unknown,
}

#[derive(Clone)]
struct OfSample {
    counts: NodeCounts,
    is_whole: bool,
    keeps_shares: bool,
}

#[derive(Clone, Copy)]
pub struct Counts {
    of_sample: Latest<OfSample>,
    of_all: Latest<Option<NodeCounts>>,
    /// Whether only the server can tell.
    is_beyond_sample: Derived<bool>,
}

async fn count_sample(sampled: Sampled, dataset: usize) -> Result<OfSample, String> {
    let keeps_shares = sample::keeps_shares(&sampled.typed.flow, |read| sampled.samples.has_all_of(read));
    Ok(OfSample { counts: sampled.node_counts(dataset).await?, is_whole: sampled.samples.are_whole(), keeps_shares })
}

impl Counts {
    pub fn start(
        app: App,
        site: Derived<Site>,
        flow: Derived<Arc<Flow>>,
        work: Work,
        needs_server: Derived<bool>,
    ) -> Self {
        let of_sample = latest(move || {
            let dataset = site.read().dataset;
            work.afterwards(move |sampled| count_sample(sampled, dataset))
        });
        // Another interface's counts must not stay on this one's pills, even for a moment.
        Effect::new(move || {
            site.track();
            of_sample.answer.set(None);
        });
        let is_beyond_sample = Derived::new(move || {
            flow.read().variables.iter().all(|it| it.value.is_some()) && (needs_server.get() || work.is_partial())
        });
        // All that the counts depend on, which most mappings are no part of.
        let counted = Derived::new(move || {
            let (site, flow) = (is_beyond_sample.get().then(|| site.get())?, flow.get());
            let mut branch = flow.body.branches.get(site.dataset)?.clone();
            if !branch.is_grouped {
                branch.mappings.clear();
            }
            let has_counts = !branch.joins.is_empty() || !branch.filters.is_empty() || !branch.lookups.is_empty();
            has_counts.then(|| {
                (site, branch, flow.reads.clone(), flow.steps.clone(), flow.variables.clone(), flow.time_zone.clone())
            })
        });
        let of_all = latest(move || {
            app.store.data.track();
            let Site { interface, dataset } = counted.read().as_ref().filter(|_| !app.store.is_link())?.0.clone();
            let is_running = app.runs.is_running.get();
            let count = async move {
                // A run needs the warehouse, and is about to change it.
                if is_running {
                    pending().await
                } else {
                    TimeoutFuture::new(PAUSE_MS).await
                }
                Ok(server::post("counts", app.store.drafted(AskCounts { interface, dataset })).await?)
            };
            Some(count.boxed_local())
        });
        Self { of_sample, of_all, is_beyond_sample }
    }

    pub fn is_busy(self) -> RwSignal<bool> {
        self.of_sample.is_busy
    }

    /// `None` for a node that has errors.
    pub fn of(self, node: &Node) -> Option<Counted> {
        let own = |counts: NodeCounts| counts.into_iter().find(|(own, _)| own == node).map(|(_, counts)| counts);
        let sample = self.of_sample.answer.get().and_then(Result::ok);
        if !self.is_beyond_sample.get() {
            return own(sample.filter(|it| it.is_whole)?.counts).map(Counted::All);
        }
        if let Some(Ok(Some(counts))) = self.of_all.fresh() {
            return own(counts).map(Counted::All);
        }
        let has_shares = |it: &OfSample| it.keeps_shares && !it.is_whole && !matches!(node, Node::Join { .. });
        let shares = sample.filter(has_shares).and_then(|it| own(it.counts)).map(Counted::Sample);
        Some(shares.unwrap_or(if self.of_all.is_busy.get() { Counted::Awaited } else { Counted::Unknown }))
    }
}

impl Counted {
    /// What stands on the canvas for counts that aren't known, and what the inspector says of that.
    pub fn excuse(&self) -> (&'static str, &'static str) {
        match self {
            Self::Awaited => ("counting…", "The server is counting all of the rows."),
            _ => (
                "not counted",
                "A sample's counts would mislead here, and all of the rows are too many to count, or out of reach.",
            ),
        }
    }
}
