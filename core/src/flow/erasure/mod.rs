//! Erasing a person: where a member's personal values are, and which columns tie a row to the member there.
//!
//! That is worked out from the design, as a [`Reach`], by which each later load masks its own rows. The stored rows are
//! blanked by one that also follows the [designs that loaded them](Lineage). Which members are erased is known only to the session: see
//! [`compile::erasure`](crate::compile::erasure).

mod lineage;
mod reach;
mod subject;
mod wiring;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Body, Branch, Flow, Origin, Read, ResolvedConstraint, Test};
use crate::expr::Formula;
use crate::project::{DatastoreRef, Location, Table};
use crate::types::DataType;
pub use lineage::{Lineage, Past, Provenance};
pub use reach::Design;
pub use subject::Rekeying;
use wiring::Wiring;

/// The table that members were erased from, as it was then.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    pub id: String,
    pub table: String,
    pub key: Vec<KeyPart>,
    /// The first is the table itself. The others keep the values out if it is renamed, dropped or no longer marked.
    pub seeds: Vec<Seed>,
    /// The sources that its key was computed from, and how.
    pub origins: Vec<Seed>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KeyPart {
    pub data_type: DataType,
    pub is_personal: bool,
}

/// A datastore that has a member's key and personal values. Either its name or its place outlasts a rename.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Seed {
    pub datastore: DatastoreRef,
    pub place: String,
    pub key: Vec<Formula>,
    pub columns: Vec<String>,
}

impl Subject {
    pub fn has_personal_key(&self) -> bool {
        self.key.iter().any(|part| part.is_personal)
    }
}

/// Values of a row that say which member it is about.
#[derive(Clone, Debug, PartialEq)]
pub struct Tie {
    pub kind: TieKind,
    pub parts: Vec<Formula>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TieKind {
    /// The member's key.
    Natural,
    /// The key of one of the member's versions in this dimension.
    Surrogate(DatastoreRef),
    /// A hierarchy's path, which has the member's key between slashes.
    Path,
}

impl Tie {
    pub fn of_columns<S: AsRef<str>>(kind: TieKind, columns: &[S]) -> Self {
        Self { kind, parts: columns.iter().map(|it| Formula::column(it.as_ref())).collect() }
    }

    pub fn columns(&self) -> impl Iterator<Item = &String> {
        self.parts.iter().flat_map(|part| &part.columns)
    }

    /// Whether its parts are just these columns.
    pub fn is(&self, columns: &[&str]) -> bool {
        self.parts.len() == columns.len()
            && self.parts.iter().all(|part| part.as_column().is_some_and(|it| columns.contains(&it.as_str())))
    }

    fn over(&self, value: &dyn Fn(&str) -> Option<Formula>) -> Option<Self> {
        let parts = self.parts.iter().map(|part| part.over(value)).collect::<Option<_>>()?;
        Some(Self { kind: self.kind.clone(), parts }).filter(|tie| tie.columns().next().is_some())
    }
}

/// One role in which a row is about a member, such as the payer of an order, and the columns with that member's values.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Holding {
    /// Any one of them finds the rows. There are none where no key does.
    pub ties: Vec<Tie>,
    /// Whatever is loaded from these is personal too.
    pub columns: BTreeSet<String>,
    /// Whatever these are loaded from is personal too.
    pub origins: BTreeSet<String>,
}

impl Holding {
    pub fn personal(&self) -> impl Iterator<Item = &String> {
        self.columns.union(&self.origins)
    }

    pub fn holds(&self, column: &str) -> bool {
        self.columns.contains(column) || self.origins.contains(column)
    }

    /// The position of the part of the member's key that a column is, or goes into.
    pub fn key_position(&self, column: &str) -> Option<usize> {
        let mut ties = self.ties.iter().filter(|tie| !matches!(tie.kind, TieKind::Surrogate(_)));
        ties.find_map(|tie| tie.parts.iter().position(|part| part.columns.iter().any(|it| it == column)))
    }

    /// With the ties that rows of these columns have. `None` if that leaves none.
    pub fn among(&self, has: &dyn Fn(&str) -> bool) -> Option<Self> {
        let ties: Vec<Tie> = self.ties.iter().filter(|tie| tie.columns().all(|it| has(it))).cloned().collect();
        (!ties.is_empty()).then(|| Self { ties, ..self.clone() })
    }

    /// With the names that the columns have in a dataset.
    pub fn under(&self, alias: &str) -> Self {
        let named = |column: &str| format!("{alias}.{column}");
        Self {
            ties: self.ties.iter().filter_map(|tie| tie.over(&|it| Some(Formula::column(&named(it))))).collect(),
            columns: self.columns.iter().map(|it| named(it)).collect(),
            origins: self.origins.iter().map(|it| named(it)).collect(),
        }
    }

    pub fn has_natural_tie(&self) -> bool {
        self.ties.iter().any(|tie| tie.kind == TieKind::Natural)
    }

    /// Those without ties are all one.
    pub fn is_same_role(&self, other: &Self) -> bool {
        (self.ties.is_empty() && other.ties.is_empty()) || self.ties.iter().any(|tie| other.ties.contains(tie))
    }

    fn absorb(&mut self, other: Self) {
        for tie in other.ties {
            self.ties.extend((!self.ties.contains(&tie)).then_some(tie));
        }
        self.columns.extend(other.columns);
        self.origins.extend(other.origins);
    }

    /// The parts of a key are personal just if the subject's are, whatever they were computed from.
    fn settle_keys(&mut self, subject: &Subject) {
        for tie in &self.ties {
            for (part, own) in tie.parts.iter().zip(&subject.key) {
                if own.is_personal && !matches!(tie.kind, TieKind::Surrogate(_)) {
                    self.columns.extend(part.columns.iter().cloned());
                } else if let Some(column) = part.as_column() {
                    self.columns.remove(column);
                    self.origins.remove(column);
                }
            }
        }
    }
}

/// All that holds a subject's personal values or its keys, in one version of the project.
#[derive(Clone, Debug, PartialEq)]
pub struct Reach {
    pub subject: Arc<Subject>,
    /// The subject's own datastore, if the project still has it.
    pub root: Option<DatastoreRef>,
    /// By `model.datastore`, or the name of a reusable step.
    pub holdings: BTreeMap<String, Vec<Holding>>,
    /// Personal columns of rows that refer to the member, which may well be another person's.
    pub unclaimed: Vec<(DatastoreRef, String)>,
}

impl Reach {
    pub fn at(&self, source: &str) -> &[Holding] {
        self.holdings.get(source).map_or(&[], Vec::as_slice)
    }
}

/// A holding with its subject.
#[derive(Clone, Debug, PartialEq)]
pub struct Mask {
    pub subject: Arc<Subject>,
    pub holding: Holding,
}

/// How the joined rows of a dataset are about a member.
pub struct RowMask {
    pub mask: Mask,
    /// The columns to blank before they are mapped, since the result may lack the key, or have them in another's row. One that goes into the target's
    /// key comes with the type that it has there.
    pub inputs: BTreeMap<String, Option<DataType>>,
}

/// The holdings of a datastore or step, in each of the flow's subjects.
pub fn masks(flow: &Flow, source: &str) -> Vec<Mask> {
    let of = |reach: &Arc<Reach>| {
        Vec::from_iter(reach.at(source).iter().map(|it| Mask { subject: reach.subject.clone(), holding: it.clone() }))
    };
    flow.erased.iter().flat_map(of).collect()
}

pub fn source_name(flow: &Flow, origin: Origin) -> String {
    match origin {
        Origin::Read(read) => flow.reads[read].reference.to_string(),
        Origin::Step(step) => flow.steps[step].name.clone(),
    }
}

/// The datastores and steps that a flow reads or fills.
pub fn sources_of(flow: &Flow) -> Vec<String> {
    let bodies = flow.steps.iter().chain([&flow.body]).map(|body| result_name(flow, body));
    flow.reads.iter().map(|read| read.reference.to_string()).chain(bodies).collect()
}

fn result_name(flow: &Flow, body: &Body) -> String {
    let target = flow.target.as_ref().filter(|_| body.name == flow.body.name);
    target.map_or(body.name.clone(), |target| target.reference.to_string())
}

pub fn row_masks(flow: &Flow, body: &Body, dataset: usize) -> Vec<RowMask> {
    if flow.erased.is_empty() {
        return Vec::new();
    }
    let wiring = Wiring::new(flow, body, dataset);
    let key_type = |column: &String| {
        let target =
            flow.target.as_ref().filter(|it| body.name == flow.body.name && it.key_columns().contains(column))?;
        Some(target.datastore.columns.get(column)?.data_type.clone())
    };
    let mut all = Vec::new();
    for reach in &flow.erased {
        for holding in wiring.roles(reach).into_iter().map(|role| role.holding).filter(|it| !it.ties.is_empty()) {
            let given = wiring.passed_on(&holding);
            let is_found = reach.at(&wiring.result).iter().any(|it| it.has_natural_tie() && it.is_same_role(&given));
            let mut inputs = BTreeMap::new();
            for mapped in &wiring.mappings {
                for input in mapped.keeps(&holding).filter(|_| !is_found).chain(mapped.moves(&holding)) {
                    let known: &mut Option<DataType> = inputs.entry(input.clone()).or_default();
                    *known = known.take().or(key_type(&mapped.column));
                }
            }
            all.push(RowMask { mask: Mask { subject: reach.subject.clone(), holding }, inputs });
        }
    }
    all
}

/// Whether the flow compares its sources' rows with stored ones in which a key has become a token.
pub fn meets_tokens(flow: &Flow, subject: &Subject) -> bool {
    let has_tokens = |mask: &Mask| mask.subject.id == subject.id && mask.holding.has_natural_tie();
    let mut tables = flow.reads.iter().filter(|read| read.table().is_some());
    subject.has_personal_key() && tables.any(|read| masks(flow, &read.reference.to_string()).iter().any(has_tokens))
}

/// Has the flow keep out the values of erased members. It may be done again, once there are more subjects.
pub fn with_erasures(mut flow: Flow, erased: &[Arc<Reach>]) -> Flow {
    let names = sources_of(&flow);
    let is_met = |reach: &&Arc<Reach>| names.iter().any(|name| !reach.at(name).is_empty());
    flow.erased = erased.iter().filter(is_met).cloned().collect();
    if flow.erased.is_empty() {
        return flow;
    }
    read_ties(&mut flow);
    for index in 0..flow.reads.len() {
        let masks = masks(&flow, &flow.reads[index].reference.to_string());
        let read = &mut flow.reads[index];
        read.blanked = masks.iter().flat_map(|mask| mask.holding.columns.clone()).collect();
        let is_read = |column: &str| read.columns.iter().any(|it| it == column);
        let found = masks.iter().filter_map(|it| Some(Mask { holding: it.holding.among(&is_read)?, ..it.clone() }));
        let is_table = matches!(read.location, Location::Schema(_));
        let untied = masks.iter().filter(|it| is_table && it.holding.among(&is_read).is_none());
        let untied =
            untied.map(|it| Mask { holding: Holding { ties: Vec::new(), ..it.holding.clone() }, ..it.clone() });
        let masks: Vec<Mask> = found.chain(untied).collect();
        waive(&mut read.constraints, &masks);
    }
    let own = match (&flow.target, flow.reads.first()) {
        (Some(target), _) => target.reference.to_string(),
        (None, Some(read)) if flow.body.branches.is_empty() => {
            // Reading the table no longer checks these columns, so `verify` does it for the other members.
            let is_required = |column: &&String| read.datastore.columns.get(*column).is_some_and(|it| it.required);
            let columns: Vec<String> = read.blanked.iter().filter(is_required).cloned().collect();
            if !columns.is_empty() && read.table().is_some() && !read.datastore.is_dimension() {
                flow.constraints.push(ResolvedConstraint::new("required", columns, Test::Required));
            }
            read.reference.to_string()
        }
        _ => return flow,
    };
    let masks = masks(&flow, &own);
    waive(&mut flow.constraints, &masks);
    flow.target.iter_mut().flat_map(|it| &mut it.own).for_each(|own| waive(&mut own.constraints, &masks));
    let key = flow.target.iter().flat_map(|target| target.key.as_ref()).map(|key| &key.name);
    for constraint in flow.constraints.iter_mut().filter(|it| key.clone().any(|name| *name == it.name)) {
        constraint.waivers.clear();
    }
    flow
}

/// A flow that passes on personal values without their key must read that key all the same.
fn read_ties(flow: &mut Flow) {
    // Other aggregates know an aggregate's logic by the columns that it reads, and its detail is blanked already.
    if flow.target.as_ref().is_none_or(|target| target.detail.is_some()) {
        return;
    }
    let mut needed = BTreeSet::new();
    for body in flow.steps.iter().chain([&flow.body]) {
        for (dataset, branch) in body.branches.iter().enumerate() {
            for RowMask { mask, .. } in row_masks(flow, body, dataset).iter().filter(|it| !it.inputs.is_empty()) {
                let is_read = |field: &str| {
                    read_of(branch, field).is_none_or(|(read, column)| flow.reads[read].columns.contains(&column))
                };
                if mask.holding.among(&is_read).is_none() {
                    let fields = mask.holding.ties.iter().take(1).flat_map(Tie::columns);
                    needed.extend(fields.filter_map(|field| read_of(branch, field)));
                }
            }
        }
    }
    for (index, read) in flow.reads.iter_mut().enumerate() {
        let is_read = |column: &&String| read.columns.contains(column) || needed.contains(&(index, (*column).clone()));
        read.columns = read.datastore.columns.keys().filter(is_read).cloned().collect();
    }
}

/// The unused columns that a carried row can't keep. It would have them as text, from which a key that takes another
/// type can't be computed, and without the key nothing says whose the personal ones are.
pub(super) fn unkept_columns(flow: &Flow, read: &Read) -> BTreeSet<String> {
    let is_lacking = |column: &&String| {
        !read.columns.contains(column) && read.datastore.columns.get(*column).is_some_and(|it| !it.data_type.is_text())
    };
    let mut unkept = BTreeSet::new();
    for Mask { holding, .. } in masks(flow, &read.reference.to_string()) {
        let computed = holding.ties.iter().flat_map(|tie| &tie.parts).filter(|part| part.as_column().is_none());
        for column in computed.flat_map(|part| &part.columns).filter(is_lacking) {
            unkept.extend(holding.personal().chain([column]).cloned());
        }
    }
    unkept
}

/// The read and the column that `alias.column` stands for. `None` for a column of a step.
fn read_of(branch: &Branch, field: &str) -> Option<(usize, String)> {
    let (alias, column) = field.split_once('.')?;
    match wiring::inputs(branch).find(|(own, _)| *own == alias)? {
        (_, Origin::Read(read)) => Some((read, column.to_owned())),
        (_, Origin::Step(_)) => None,
    }
}

fn waive(constraints: &mut [ResolvedConstraint], masks: &[Mask]) {
    for constraint in
        constraints.iter_mut().filter(|it| matches!(it.test, Test::Required | Test::Length(_) | Test::Check(_)))
    {
        let is_concerned = |mask: &&Mask| constraint.columns.iter().any(|it| mask.holding.columns.contains(it));
        constraint.waivers = masks.iter().filter(is_concerned).cloned().collect();
    }
}

/// How a [`Subject`] names its table.
pub fn table_name(table: &Table) -> String {
    table.identity().to_string()
}
