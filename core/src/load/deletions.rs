//! The question that a step asks, where its run wants that, before it deletes rows under a setting that is new.

use super::Tally;
use crate::api::{Outcome, Question, QuestionKind};
use crate::fix::Control;
use crate::flow::{Flow, Target};
use crate::project::{Filtered, Interface, Missing, Role, Strategy};
use crate::words::counted;

const REFRESHED: &str = "refreshed as a dependent";

/// A step's settings that can delete rows, each with a text that changes when it does.
#[derive(Clone, Debug, Default)]
pub struct DeletingSettings {
    now: Vec<(Control, String)>,
    /// The texts that the interface's last load left in its record.
    pub earlier: Vec<String>,
    /// The target, unless it closes its rows rather than delete them, and the table that an aggregate trims.
    target: Option<String>,
    detail: Option<String>,
    /// Whether it deletes rows to write them again, so that only the difference is lost.
    rewrites: bool,
}

fn closes_rows(Target { load, datastore, own, .. }: &Target) -> bool {
    let keeps_history = load.strategy.has_members() && datastore.validity().is_some();
    own.is_none() && load.missing != Missing::Delete && (keeps_history || datastore.with_role(Role::Deleted).is_some())
}

impl DeletingSettings {
    /// `is_refreshed` says that the step is in its run only as the dependent of another.
    pub fn of(flow: &Flow, interface: &Interface, is_refreshed: bool) -> Self {
        let Some(target) = &flow.target else { return Self::default() };
        let (load, mut now) = (&target.load, Vec::new());
        let rewrites = matches!(load.strategy, Strategy::Replace | Strategy::Aggregate);
        let mut note = |control, text: Option<String>| now.extend(text.map(|text| (control, text)));
        note(Control::Missing, (load.missing == Missing::Delete).then(|| "missing: delete".to_owned()));
        note(
            Control::Strategy,
            target.own.as_ref().map(|own| format!("strategy: {}", crate::flow::digest(&own.logic()))),
        );
        note(Control::DeleteWhen, interface.load.delete_when.as_ref().map(|it| format!("delete_when: {it}")));
        note(Control::From, load.from.map(|it| format!("from: {it}")));
        note(Control::Grain, load.grain.map(|it| format!("grain: {}", it.word())));
        note(Control::AllowEmpty, load.allow_empty.then(|| "allow_empty: true".to_owned()));
        note(Control::RefreshDependents, is_refreshed.then(|| REFRESHED.to_owned()));
        let removes = !target.state_filters.is_empty() && load.filtered == Filtered::Remove;
        note(Control::Filtered, removes.then(|| "filtered: remove".to_owned()));
        // Otherwise a new filter leaves the stored rows alone, or else the table is meant to follow it.
        for filter in interface.datasets.iter().flat_map(|it| &it.filters).filter(|_| load.missing == Missing::Delete) {
            note(Control::Filter, Some(format!("filter: {filter}")));
        }
        for keep in target.detail.iter().flat_map(|detail| &detail.aggregates).filter_map(|it| it.keep) {
            note(Control::Keep, Some(format!("keep: {} {}", keep.count, keep.period.word())));
        }
        let detail = target.detail.as_ref().and_then(|it| flow.reads.get(it.read)).map(|it| it.reference.to_string());
        let target = (!closes_rows(target)).then(|| target.reference.to_string());
        Self { now, earlier: Vec::new(), target, detail, rewrites }
    }

    pub fn is_empty(&self) -> bool {
        self.now.is_empty()
    }

    /// For the record of a step that has loaded. Trimming may be put off, so `keep` stays new until it has trimmed.
    pub fn after_load(&self, has_trimmed: bool) -> Vec<String> {
        let is_tried = |(control, text): &&(Control, String)| {
            *control != Control::Keep || has_trimmed || self.earlier.contains(text)
        };
        let mut texts: Vec<String> = self.now.iter().filter(is_tried).map(|(_, text)| text.clone()).collect();
        texts.extend(self.earlier.iter().find(|it| *it == REFRESHED && !texts.contains(it)).cloned());
        texts
    }

    /// About what a transaction has counted, and has yet to commit. `slice` names that, if the step has several.
    pub fn questions(&self, tally: &Tally, slice: Option<&str>) -> Vec<Question> {
        let rewritten = if self.rewrites { tally.get(Outcome::Inserted) } else { 0 };
        let deleted = (tally.get(Outcome::Deleted) + tally.get(Outcome::Missing)).saturating_sub(rewritten);
        let question = |table: &Option<String>, word: &str, rows: u64, is_cause: fn(Control) -> bool| {
            let new = self.now.iter().filter(|(control, text)| is_cause(*control) && !self.earlier.contains(text));
            let mut labels: Vec<String> = new.map(|(control, _)| control.label()).collect();
            labels.dedup();
            let table = table.as_ref().filter(|_| rows > 0 && !labels.is_empty())?;
            let extent =
                slice.map(|slice| format!(" in {slice}, and any that later slices delete")).unwrap_or_default();
            let message = format!(
                "with the change to {}, this run would delete {} of {table}{extent}",
                labels.join(" and "),
                counted(rows, "row")
            );
            let (subject, digest) = (format!("{table}:{word}"), rows.to_string());
            Some(Question { kind: QuestionKind::NewSetting, subject, message, digest, is_accepted: false })
        };
        let trims = |control| matches!(control, Control::Keep | Control::RefreshDependents);
        let of_target = question(&self.target, "deleted", deleted, |control| control != Control::Keep);
        of_target.into_iter().chain(question(&self.detail, "trimmed", tally.get(Outcome::Trimmed), trims)).collect()
    }
}
