//! What is recorded of the design when a member is erased, and how that is found again in a later one.

use super::reach::marked;
use super::wiring::of_alias;
use super::{Design, Holding, KeyPart, Seed, Subject, Tie, TieKind, table_name};
use crate::expr::Formula;
use crate::project::{Datastore, DatastoreRef, same_name};

/// A source from whose rows a subject's key is computed in another way than it was.
pub struct Rekeying {
    pub source: DatastoreRef,
    pub before: Tie,
    pub after: Tie,
}

/// What is stored knows a column by its first name, since another may take its present one.
pub(super) fn first_name(datastore: &Datastore, name: &str) -> String {
    datastore.columns.get_key_value(name).map_or(name, |(own, it)| it.first_name(own).as_str()).to_owned()
}

pub(super) fn of_first_name<'a>(datastore: &'a Datastore, name: &str) -> Option<&'a String> {
    let found = datastore.columns.iter().find(|(own, it)| same_name(it.first_name(own), name));
    found.map(|(own, _)| own).or_else(|| datastore.present_name(name))
}

fn seed<'a>(
    (reference, datastore): (&DatastoreRef, &Datastore),
    key: &Tie,
    columns: impl IntoIterator<Item = &'a String>,
) -> Seed {
    Seed {
        datastore: reference.clone(),
        place: datastore.place(reference),
        key: key.parts.iter().map(|part| part.renamed(&|it| first_name(datastore, it))).collect(),
        columns: columns.into_iter().map(|it| first_name(datastore, it)).collect(),
    }
}

impl<'a> Design<'a> {
    /// A seed's datastore and what it holds, under their present names. `None` if its key is no longer there.
    pub(super) fn planted(&self, seed: &Seed) -> Option<(&'a DatastoreRef, Holding)> {
        let (own, datastore) = self.find(&seed.datastore.to_string(), &seed.place)?;
        let key = Tie { kind: TieKind::Natural, parts: seed.key.clone() };
        let tie = key.over(&|it| Some(Formula::column(of_first_name(datastore, it)?)))?;
        let origins = seed.columns.iter().filter_map(|it| of_first_name(datastore, it)).cloned().collect();
        Some((own, Holding { ties: vec![tie], origins, ..Holding::default() }))
    }

    /// The subject that erasing a member of this table has now, without its id. `None` if it is no table with a key.
    pub fn subject(&self, reference: &DatastoreRef) -> Option<Subject> {
        self.bare_subject(reference).map(|subject| self.seeded(subject))
    }

    /// With only its own table as a seed.
    pub(super) fn bare_subject(&self, reference: &DatastoreRef) -> Option<Subject> {
        let (table, datastore) = (self.project.table(reference)?, self.project.datastores.get(reference)?);
        let is_marked = |(source, column): &(String, String)| {
            self.datastore(source).is_some_and(|(_, it)| it.columns.get(column).is_some_and(|it| it.personal))
        };
        let part = |column: &&str| KeyPart {
            data_type: datastore.columns[*column].data_type.stored(),
            is_personal: self.originals(&reference.to_string(), column).iter().any(is_marked),
        };
        let key = datastore.member_key();
        (!key.is_empty()).then(|| Subject {
            id: String::new(),
            table: table_name(&table),
            key: key.iter().map(part).collect(),
            seeds: vec![seed((reference, datastore), &Tie::of_columns(TieKind::Natural, &key), marked(datastore))],
            origins: Vec::new(),
        })
    }

    fn seeded(&self, mut subject: Subject) -> Subject {
        let has_personal_key = subject.has_personal_key();
        for (source, holdings) in &self.stored_reach(&subject, false).holdings {
            let Some((own, datastore)) = self.datastore(source) else { continue };
            // A source that gives a personal key goes on giving it, however it is mapped later.
            let gives_key = has_personal_key && self.project.table(own).is_none();
            for holding in holdings.iter().filter(|it| gives_key || !it.origins.is_empty()) {
                let natural = holding.ties.iter().filter(|it| it.kind == TieKind::Natural);
                let key = natural.min_by_key(|tie| tie.parts.iter().any(|it| it.as_column().is_none()));
                let seed = key.map(|key| seed((own, datastore), key, &holding.origins));
                subject.seeds.extend(seed.filter(|it| !subject.seeds.contains(it)));
            }
        }
        let origin = |(own, tie): (&DatastoreRef, Tie)| seed((own, &self.project.datastores[own]), &tie, []);
        Subject { origins: self.key_origins(&subject).into_iter().map(origin).collect(), ..subject }
    }

    /// The datastores that nothing loads and that the subject's key is computed from now, each with how.
    fn key_origins(&self, subject: &Subject) -> Vec<(&'a DatastoreRef, Tie)> {
        let root = subject.seeds.first().and_then(|seed| self.planted(seed));
        let mut open = Vec::from_iter(root.map(|(own, holding)| (vec![own.to_string()], holding)));
        let mut all = Vec::new();
        while let Some((path, holding)) = open.pop() {
            let Some(source) = path.last().filter(|_| !holding.ties.is_empty()) else { continue };
            let Some(wirings) = self.wirings.get(source) else {
                let own = self.datastore(source).filter(|_| path.len() > 1);
                all.extend(own.map(|(own, _)| (own, holding.ties[0].clone())).filter(|it| !all.contains(it)));
                continue;
            };
            for wiring in wirings.iter().filter(|it| it.adds) {
                let behind = wiring.behind(&holding);
                for (alias, input) in wiring.inputs.iter().filter(|(_, input)| !path.contains(input)) {
                    open.push(([path.clone(), vec![input.clone()]].concat(), of_alias(&behind, alias)));
                }
            }
        }
        all
    }

    pub fn rekeyings(&self, subject: &Subject) -> Vec<Rekeying> {
        let (now, mut all) = (self.key_origins(subject), Vec::new());
        for (source, holding) in subject.origins.iter().filter_map(|seed| self.planted(seed)) {
            let ties = now.iter().filter(|(own, _)| *own == source).map(|(_, tie)| tie);
            for before in holding.ties.iter().filter(|before| ties.clone().all(|tie| tie != *before)) {
                let rekeying =
                    |after: &Tie| Rekeying { source: source.clone(), before: before.clone(), after: after.clone() };
                all.extend(ties.clone().map(rekeying));
            }
        }
        all
    }

    /// The subject for those of its members whose keys have changed, without its id.
    pub fn successor(&self, subject: &Subject) -> Option<Subject> {
        let (root, holding) = self.planted(subject.seeds.first()?)?;
        let mut key = subject.key.clone();
        for (part, column) in key.iter_mut().zip(holding.ties.iter().flat_map(Tie::columns)) {
            part.data_type = self.project.datastores[root].columns[column].data_type.stored();
        }
        Some(self.seeded(Subject { id: String::new(), key, seeds: subject.seeds[..1].to_vec(), ..subject.clone() }))
    }
}
