//! The sources whose files a load keeps a record of: an inbox, and the one datastore of an `append` without a key.

use std::collections::BTreeSet;

use super::{Body, Branch, Flow, Input, Join, Level, Node, Origin, Read, Target, dataset_place};
use crate::diagnostic::{Diagnostic, Place};
use crate::fix::Control;
use crate::project::{JoinKind, Location, Missing, Object, SetOperator, Strategy};

impl Read {
    pub fn is_inbox(&self) -> bool {
        self.datastore.inbox && matches!(self.location, Location::Files(_))
    }
}

impl Flow {
    /// Whether the load keeps a record of the files of this read, so that it reads each once.
    pub fn records_files_of(&self, read: usize) -> bool {
        self.target.is_some() && (self.reads[read].is_inbox() || self.appended_read() == Some(read))
    }

    pub fn records_files(&self) -> bool {
        (0..self.reads.len()).any(|read| self.records_files_of(read))
    }

    pub fn has_inbox(&self) -> bool {
        self.reads.iter().any(Read::is_inbox)
    }

    /// The datastore of files whose rows an `append` without a key takes one by one, so that the same row always gives
    /// the same.
    fn appended_read(&self) -> Option<usize> {
        let target = self.target.as_ref()?;
        let is_plain = |body: &Body| {
            let is_by_row = |branch: &Branch| {
                branch.joins.is_empty()
                    && needs_all_rows(branch).is_none()
                    && branch.mappings.iter().all(|it| it.value.variables.is_empty())
            };
            !compares_rows(body) && body.branches.iter().all(is_by_row)
        };
        let is_plain = self.steps.iter().chain([&self.body]).all(is_plain);
        let mut reads = self.branches().flat_map(|it| &it.sources).filter_map(|it| match it.origin {
            Origin::Read(read) => Some(read),
            Origin::Step(_) => None,
        });
        let read = reads.next().filter(|first| reads.all(|other| other == *first))?;
        let is_keyless = target.load.strategy == Strategy::Append && target.key.is_none();
        let is_of_files = matches!(self.reads[read].location, Location::Files(_));
        (is_keyless && is_of_files && is_plain && !self.varies && self.lookups().all(|it| it.read != read))
            .then_some(read)
    }

    /// Which of a file's rows the flow takes: its sheet or list, and outside an inbox the variables of its filters.
    pub fn part_of_files(&self, read: usize) -> String {
        let Read { datastore, filters, .. } = &self.reads[read];
        let within = [&datastore.excel.sheet, &datastore.json.path, &datastore.json.unnest].into_iter().flatten();
        let filters = filters.iter().chain(self.branches().flat_map(|it| &it.filters).map(|it| &it.condition));
        let variables: BTreeSet<_> = filters.flat_map(|it| &it.variables).filter(|_| !datastore.inbox).collect();
        let values = variables.into_iter().filter_map(|index| self.variables[*index].value.as_ref());
        within.chain(values).cloned().collect::<Vec<_>>().join("/")
    }

    /// The inboxes whose rows reach a source.
    fn inboxes_of(&self, origin: Origin) -> BTreeSet<usize> {
        match origin {
            Origin::Read(read) => self.reads[read].is_inbox().then_some(read).into_iter().collect(),
            Origin::Step(step) => self.steps[step].branches.iter().flat_map(|it| self.inboxes_in(it)).collect(),
        }
    }

    fn inboxes_in(&self, branch: &Branch) -> Vec<usize> {
        branch.sources.iter().flat_map(|source| self.inboxes_of(source.origin)).collect()
    }

    /// Whether a join may drop a row of an inbox, for which a partner may yet come.
    pub fn may_leave_rows_unjoined(&self) -> bool {
        let drops = |branch: &Branch| branch.joins.iter().any(Join::needs_partner);
        self.has_inbox() && self.branches().any(|branch| drops(branch) && !self.inboxes_in(branch).is_empty())
    }
}

impl Join {
    /// Whether it drops a row that has none.
    pub fn needs_partner(&self) -> bool {
        matches!(self.kind, JoinKind::Inner | JoinKind::Cross | JoinKind::Semi)
    }
}

fn compares_rows(body: &Body) -> bool {
    body.distinct || body.branches.iter().skip(1).any(|it| it.operator != SetOperator::UnionAll)
}

fn needs_all_rows(branch: &Branch) -> Option<&'static str> {
    let values = branch.mappings.iter().map(|it| &it.value).chain(branch.filters.iter().map(|it| &it.condition));
    match values.map(|it| it.level()).max() {
        Some(Level::Window) => Some("a window function"),
        _ => branch.is_grouped.then_some("a group"),
    }
}

/// Refuses an inbox where the whole source is needed.
pub(super) fn check(flow: &Flow, target: &Target) -> Vec<Diagnostic> {
    let mut found = Vec::new();
    let mut refuse = |place: Place, read: usize, what: &str| {
        let message =
            format!("`{}` is an inbox, which gives only its new files, and {what}", flow.reads[read].reference);
        found.push(place.error(message).hint("load it into a table first, and read that").naming(Control::ALL));
    };
    if let Some(read) = flow.reads.iter().find(|it| it.datastore.inbox && !it.is_inbox()) {
        let place = Place::new(Object::Datastore(read.reference.clone()).file()).at("inbox");
        return vec![place.error("only a datastore of files can be an inbox")];
    }
    let Some(first) = flow.reads.iter().position(Read::is_inbox) else { return Vec::new() };
    let (load, place) = (&target.load, dataset_place(&flow.body.name, 0).at("load"));
    if matches!(load.strategy, Strategy::Replace | Strategy::Aggregate) {
        refuse(place.at("strategy"), first, &format!("`{}` needs all of its rows", load.strategy.word()));
    } else if load.missing != Missing::Keep {
        refuse(place.at("missing"), first, "`missing` needs all of its rows");
    } else if load.lookback.is_some() || load.watermark.is_some() {
        let key = if load.watermark.is_some() { "watermark" } else { "lookback" };
        refuse(place.at(key), first, &format!("`{key}` would leave out the older rows of a new file for good"));
    }
    for body in flow.steps.iter().chain([&flow.body]) {
        // Where there is a key, equal rows of two files become one anyway.
        let merges = compares_rows(body) && !(body.name == flow.body.name && target.key.is_some());
        for (dataset, branch) in body.branches.iter().enumerate() {
            for lookup in branch.lookups.iter().filter(|it| flow.reads[it.read].is_inbox()) {
                let place = Node::Lookup { dataset, alias: lookup.alias.clone() }.place(&body.name);
                refuse(place, lookup.read, "a lookup needs all of its rows");
            }
            let (joined, mut earlier) = (branch.joined_sources(), 0);
            let decides = dataset > 0 && matches!(branch.operator, SetOperator::Intersect | SetOperator::Except);
            for (position, source) in branch.sources.iter().enumerate() {
                let Some(&read) = flow.inboxes_of(source.origin).first() else { continue };
                let is_joined =
                    branch.joins.iter().any(|it| [Some(it.left), it.right].contains(&Some(Input::Source(position))));
                if let Some(query) = &body.query {
                    refuse(query.place.clone(), read, "a query needs all of its rows");
                    continue;
                }
                let need = match needs_all_rows(branch) {
                    _ if earlier > 0 => Some("a join to another inbox"),
                    _ if is_joined && !joined.contains(&(position, false)) => Some("this side of its join"),
                    None if decides || merges => Some("comparing rows with each other"),
                    need => need,
                };
                let place = Node::Source { dataset, alias: source.alias.clone() }.place(&body.name);
                need.into_iter().for_each(|need| refuse(place.clone(), read, &format!("{need} needs all of its rows")));
                earlier += 1;
            }
        }
    }
    found
}
