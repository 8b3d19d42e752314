//! Follows a member's keys through the whole project, and then its personal values along them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::wiring::{Wiring, of_alias};
use super::{Holding, KeyPart, Reach, Seed, Subject, Tie, TieKind, table_name};
use crate::expr::Formula;
use crate::flow::{Flow, Origin, Values};
use crate::project::{Datastore, DatastoreRef, Project, Role, Rule, same_name};

/// A project, with the wiring of all of its datasets.
pub struct Design<'a> {
    project: &'a Project,
    /// By the datastore or step that they fill.
    wirings: BTreeMap<String, Vec<Wiring>>,
}

/// A seed knows a column by its first name, since another may take its present one.
fn seed<S: AsRef<str>>(
    (reference, datastore): (&DatastoreRef, &Datastore),
    key: &[String],
    columns: impl Iterator<Item = S>,
) -> Seed {
    let first_name = |name: &str| datastore.columns.get_key_value(name).map(|(own, it)| it.first_name(own).clone());
    Seed {
        datastore: reference.clone(),
        place: datastore.place(reference),
        key: key.iter().filter_map(|it| first_name(it)).collect(),
        columns: columns.filter_map(|it| first_name(it.as_ref())).collect(),
    }
}

fn of_first_name<'a>(datastore: &'a Datastore, name: &str) -> Option<&'a String> {
    let found = datastore.columns.iter().find(|(own, it)| same_name(it.first_name(own), name));
    found.map(|(own, _)| own).or_else(|| datastore.present_name(name))
}

fn marked(datastore: &Datastore) -> impl Iterator<Item = &String> {
    datastore.columns.iter().filter(|(_, column)| column.personal).map(|(name, _)| name)
}

fn is_keyed_by(holding: &Holding, datastore: &Datastore) -> bool {
    holding.ties.iter().any(|tie| tie.kind == TieKind::Natural && tie.is(&datastore.member_key()))
}

/// Gives whether that was news.
fn add(reach: &mut Reach, source: &str, mut holding: Holding) -> bool {
    if holding == Holding::default() {
        return false;
    }
    let all = reach.holdings.entry(source.to_owned()).or_default();
    let position = all.iter().position(|it| it.is_same_role(&holding)).unwrap_or(all.len());
    let known: Vec<Holding> = all.extract_if(.., |it| it.is_same_role(&holding)).collect();
    if !holding.ties.is_empty() {
        holding.columns.extend(holding.origins.clone());
    }
    let mut whole = Holding::default();
    known.iter().cloned().chain([holding]).for_each(|it| whole.absorb(it));
    whole.settle_keys(&reach.subject);
    let is_new = known != [whole.clone()];
    all.insert(position, whole);
    is_new
}

impl<'a> Design<'a> {
    pub fn new(project: &'a Project) -> Self {
        let mut wirings: BTreeMap<String, Vec<Wiring>> = BTreeMap::new();
        for name in project.interfaces.keys() {
            let flow = Flow::analyse(project, name, &Values::default());
            let sources = flow.body.branches.iter().flat_map(|branch| &branch.sources);
            let queries = sources.filter_map(|source| match source.origin {
                Origin::Step(step) if flow.steps[step].query.is_some() => {
                    Some(Wiring::new(&flow, &flow.steps[step], 0))
                }
                _ => None,
            });
            for wiring in
                (0..flow.body.branches.len()).map(|dataset| Wiring::new(&flow, &flow.body, dataset)).chain(queries)
            {
                wirings.entry(wiring.result.clone()).or_default().push(wiring);
            }
        }
        Self { project, wirings }
    }

    fn datastore(&self, source: &str) -> Option<(&'a DatastoreRef, &'a Arc<Datastore>)> {
        self.project.datastores.get_key_value(&source.parse().ok()?)
    }

    /// The datastore that has this name, or else the same file or table.
    pub fn find(&self, name: &str, at: &str) -> Option<(&'a DatastoreRef, &'a Arc<Datastore>)> {
        self.datastore(name).or_else(|| self.project.datastores.iter().find(|(own, it)| it.place(own) == at))
    }

    /// The aliases in the interfaces that load a datastore and in their steps, each with what it reads.
    pub fn inputs(&self, datastore: &str) -> Vec<(&String, &String)> {
        let (mut all, mut open) = (Vec::new(), vec![datastore]);
        while let Some(source) = open.pop() {
            for (alias, input) in self.wirings.get(source).into_iter().flatten().flat_map(|it| &it.inputs) {
                if !all.contains(&(alias, input)) {
                    all.push((alias, input));
                    open.extend(self.datastore(input).is_none().then_some(input.as_str()));
                }
            }
        }
        all
    }

    /// A column and all that it is a copy of, each with its datastore or step.
    fn originals(&self, source: &str, column: &str) -> Vec<(String, String)> {
        let mut all = vec![(source.to_owned(), column.to_owned())];
        let mut next = 0;
        while let Some((source, column)) = all.get(next).cloned() {
            for wiring in self.wirings.get(&source).into_iter().flatten() {
                let copied = wiring.mapped(&column).and_then(|it| it.formula.as_ref()?.as_column()?.split_once('.'));
                let Some((alias, column)) = copied else { continue };
                for (_, input) in wiring.inputs.iter().filter(|(own, _)| own == alias) {
                    let original = (input.clone(), column.to_owned());
                    all.extend((!all.contains(&original)).then_some(original));
                }
            }
            next += 1;
        }
        all
    }

    fn is_marked(&self, (source, column): &(String, String)) -> bool {
        self.datastore(source).is_some_and(|(_, it)| it.columns.get(column).is_some_and(|it| it.personal))
    }

    /// The subject that erasing a member of this table has now, without its id. `None` if it is no table with a key.
    pub fn subject(&self, reference: &DatastoreRef) -> Option<Subject> {
        let mut subject = self.bare_subject(reference)?;
        for (source, holdings) in &self.reach(subject.clone()).holdings {
            let Some((own, datastore)) = self.datastore(source) else { continue };
            for holding in holdings.iter().filter(|it| !it.origins.is_empty()) {
                let copied = |tie: &Tie| tie.parts.iter().map(|it| it.as_column().cloned()).collect::<Option<Vec<_>>>();
                let Some(key) = holding.ties.iter().filter(|it| it.kind == TieKind::Natural).find_map(copied) else {
                    continue;
                };
                let seed = seed((own, datastore), &key, holding.origins.iter());
                subject.seeds.extend((!subject.seeds.contains(&seed)).then_some(seed));
            }
        }
        Some(subject)
    }

    fn bare_subject(&self, reference: &DatastoreRef) -> Option<Subject> {
        let (table, datastore) = (self.project.table(reference)?, self.project.datastores.get(reference)?);
        let key: Vec<String> = datastore.member_key().into_iter().map(str::to_owned).collect();
        let part = |column: &String| KeyPart {
            data_type: datastore.columns[column].data_type.stored(),
            is_personal: self.originals(&reference.to_string(), column).iter().any(|it| self.is_marked(it)),
        };
        let parts: Vec<KeyPart> = key.iter().map(part).collect();
        let seed = seed((reference, datastore), &key, marked(datastore));
        (!parts.is_empty()).then(|| Subject {
            id: String::new(),
            table: table_name(&table),
            key: parts,
            seeds: vec![seed],
        })
    }

    pub fn reach(&self, subject: Subject) -> Reach {
        let mut reach = self.lineage(subject);
        if self.claim(&mut reach) {
            self.spread(&mut reach, true);
        }
        let Reach { holdings, unclaimed, .. } = &mut reach;
        for all in holdings.values_mut() {
            // A column that one use can't tie to the member is blanked all the same for another.
            let found: BTreeSet<String> =
                all.iter().filter(|it| !it.ties.is_empty()).flat_map(|it| it.columns.clone()).collect();
            all.iter_mut().filter(|it| it.ties.is_empty()).for_each(|it| it.origins.retain(|it| !found.contains(it)));
            all.retain(|it| *it != Holding::default());
        }
        unclaimed.retain(|(own, column)| !holdings[&own.to_string()].iter().any(|it| it.holds(column)));
        reach
    }

    /// All that the seeds' columns come from and go to.
    fn lineage(&self, subject: Subject) -> Reach {
        let subject = Arc::new(subject);
        let mut reach =
            Reach { subject: subject.clone(), root: None, holdings: BTreeMap::new(), unclaimed: Vec::new() };
        for (position, seed) in subject.seeds.iter().enumerate() {
            let Some((own, datastore)) = self.find(&seed.datastore.to_string(), &seed.place) else { continue };
            let Some(key) = seed.key.iter().map(|it| of_first_name(datastore, it)).collect::<Option<Vec<_>>>() else {
                continue;
            };
            let mut origins: BTreeSet<String> =
                seed.columns.iter().filter_map(|it| of_first_name(datastore, it)).cloned().collect();
            if position == 0 {
                reach.root = Some(own.clone());
                origins.extend(marked(datastore).cloned());
                origins
                    .extend(key.iter().zip(&subject.key).filter(|(_, it)| it.is_personal).map(|(it, _)| (*it).clone()));
            }
            let ties = vec![Tie::of_columns(TieKind::Natural, &key)];
            add(&mut reach, &own.to_string(), Holding { ties, columns: BTreeSet::new(), origins });
        }
        // Only once all ties are known can it be said of a value that none finds it.
        self.spread(&mut reach, false);
        self.spread(&mut reach, true);
        reach
    }

    fn spread(&self, reach: &mut Reach, with_values: bool) {
        loop {
            let mut found = self.by_roles(reach);
            for (result, wirings) in &self.wirings {
                found.extend(self.by_wirings(reach, result, wirings));
            }
            let mut has_grown = false;
            for (source, holding) in found {
                let holding = if with_values { holding } else { Holding { ties: holding.ties, ..Holding::default() } };
                has_grown |= add(reach, &source, holding);
            }
            if !has_grown {
                return;
            }
        }
    }

    /// What the datasets that fill one datastore or step pass on to it, and what they show of their inputs.
    fn by_wirings(&self, reach: &Reach, result: &str, wirings: &[Wiring]) -> Vec<(String, Holding)> {
        let (mut found, mut given) = (Vec::new(), Vec::new());
        for wiring in wirings {
            let roles = wiring.roles(reach);
            for (role, (alias, source)) in roles.iter().flat_map(|role| wiring.inputs.iter().map(move |it| (role, it)))
            {
                let mut own = of_alias(&role.holding, alias);
                // What is equal in the joined rows need not be in all of the input's.
                if role.aliases.contains(alias) {
                    own.ties.retain(|tie| reach.at(source).iter().any(|it| it.ties.contains(tie)));
                }
                found.push((source.clone(), own));
            }
            if wiring.adds {
                given.push((wiring, Vec::from_iter(roles.iter().map(|role| wiring.passed_on(&role.holding)))));
            }
        }
        // Where another dataset fills the same column, its 17 may be a supplier's, unless the column is the table's key.
        let key = self.datastore(result).map(|(_, it)| it.member_key()).unwrap_or_default();
        let holds_for_all = |tie: &Tie| {
            let is_constant = |wiring: &Wiring, column: &String| {
                wiring.mapped(column).is_none_or(|it| it.formula.as_ref().is_some_and(|it| it.columns.is_empty()))
            };
            let agrees = |(wiring, passed): &(&Wiring, Vec<Holding>)| {
                passed.iter().any(|it| it.ties.contains(tie)) || tie.columns().all(|it| is_constant(wiring, it))
            };
            tie.is(&key) || given.iter().all(agrees)
        };
        for passed in given.iter().flat_map(|(_, passed)| passed) {
            let ties = passed.ties.iter().filter(|tie| holds_for_all(tie)).cloned().collect();
            found.push((result.to_owned(), Holding { ties, ..passed.clone() }));
        }
        found
    }

    /// The ties that follow from the roles of columns, and from references.
    fn by_roles(&self, reach: &Reach) -> Vec<(String, Holding)> {
        let mut found = Vec::new();
        let mut add = |source: &DatastoreRef, ties: Vec<Tie>| {
            found.push((source.to_string(), Holding { ties, ..Holding::default() }))
        };
        for (reference, datastore) in &self.project.datastores {
            let key = datastore.member_key();
            let mut ties = reach.at(&reference.to_string()).iter().flat_map(|it| &it.ties);
            if let Some(own) = ties.find(|it| it.kind == TieKind::Natural && it.is(&key)) {
                for (name, column) in &datastore.columns {
                    match column.role {
                        Some(Role::SurrogateKey)
                            if self.project.table(reference).is_some() && !key.contains(&name.as_str()) =>
                        {
                            add(
                                reference,
                                vec![own.clone(), Tie::of_columns(TieKind::Surrogate(reference.clone()), &[name])],
                            );
                        }
                        Some(Role::Parent | Role::Ancestor) if key.len() == 1 => {
                            add(reference, vec![Tie::of_columns(TieKind::Natural, &[name])]);
                        }
                        Some(Role::Path) if reach.subject.has_personal_key() => {
                            add(reference, vec![Tie::of_columns(TieKind::Path, &[name])]);
                        }
                        _ => {}
                    }
                }
                for column in
                    ["ancestor", "descendant"].iter().filter(|_| self.project.provided.contains(&reference.closure()))
                {
                    add(&reference.closure(), vec![Tie::of_columns(TieKind::Natural, &[column])]);
                }
            }
            for (_, constraint) in datastore.active_constraints() {
                let Rule::Reference { columns, to } = &constraint.rule else { continue };
                let Some(parent) = self.project.datastores.get(to) else { continue };
                let pairs: Vec<_> = parent.referenced_key().into_iter().zip(datastore.declared(columns)).collect();
                let own =
                    |column: &str| pairs.iter().find(|(its, _)| *its == column).map(|(_, own)| Formula::column(own));
                for holding in reach.at(&to.to_string()) {
                    add(reference, holding.ties.iter().filter_map(|tie| tie.over(&own)).collect());
                }
            }
        }
        found
    }

    /// Whether other rows refer to this table's as people of their own.
    fn has_people(&self, reference: &DatastoreRef, datastore: &Datastore) -> bool {
        let mut lookups =
            self.project.interfaces.values().flat_map(|it| &it.datasets).flat_map(|it| it.lookups.values());
        let mut constraints = self.project.datastores.values().flat_map(|it| it.active_constraints());
        marked(datastore).next().is_some()
            && (datastore.is_dimension()
                || lookups.any(|it| it.datastore == *reference)
                || constraints.any(|(_, it)| matches!(&it.rule, Rule::Reference { to, .. } if to == reference)))
    }

    /// Takes the marked columns that lineage doesn't reach, in the rows that can only be about the member: a customer's
    /// orders have that customer's address, but a salesperson's customers don't have the salesperson's.
    fn claim(&self, reach: &mut Reach) -> bool {
        let (mut claimed, mut doubtful) = (Vec::new(), Vec::new());
        for (source, holdings) in &reach.holdings {
            let Some((reference, datastore)) = self.datastore(source) else { continue };
            let tied: Vec<&Holding> = holdings.iter().filter(|it| !it.ties.is_empty()).collect();
            for column in marked(datastore).filter(|column| !holdings.iter().any(|it| it.holds(column))) {
                match tied.iter().find(|it| is_keyed_by(it, datastore)) {
                    Some(own) => claimed.push((source.clone(), own.ties.clone(), column)),
                    None if !tied.is_empty() => doubtful.push((reference, datastore, tied.clone(), column)),
                    None => {}
                }
            }
        }
        let is_other = |(reference, datastore): &(&DatastoreRef, &Arc<Datastore>)| {
            let is_member = reach.at(&reference.to_string()).iter().any(|it| is_keyed_by(it, datastore));
            !doubtful.is_empty() && !is_member && self.has_people(reference, datastore)
        };
        let others = self.project.datastores.iter().filter(is_other).filter_map(|(it, _)| self.bare_subject(it));
        let others: Vec<Reach> = others.map(|subject| self.lineage(subject)).collect();
        // The rows that the member itself is loaded from.
        let root = reach
            .root
            .iter()
            .flat_map(|root| self.project.datastores[root].member_key().into_iter().map(move |it| (root, it)));
        let own_keys: Vec<_> = root.flat_map(|(root, column)| self.originals(&root.to_string(), column)).collect();
        let mut unclaimed = Vec::new();
        for (reference, datastore, tied, column) in doubtful {
            let source = reference.to_string();
            let mut theirs = others.iter().flat_map(|other| other.at(&source));
            if theirs.clone().any(|it| it.holds(column)) {
                continue;
            }
            let is_only_role = tied.len() == 1 && theirs.next().is_none() && !self.has_people(reference, datastore);
            let is_own_key = |tie: &Tie| tie.columns().all(|it| own_keys.contains(&(source.clone(), it.clone())));
            match tied.iter().find(|it| is_only_role || !it.origins.is_empty() || it.ties.iter().any(is_own_key)) {
                Some(own) => claimed.push((source, own.ties.clone(), column)),
                None => unclaimed.push((reference.clone(), column.clone())),
            }
        }
        reach.unclaimed = unclaimed;
        let mut has_grown = false;
        for (source, ties, column) in claimed {
            has_grown |=
                add(reach, &source, Holding { ties, columns: BTreeSet::new(), origins: [column.clone()].into() });
        }
        has_grown
    }
}
