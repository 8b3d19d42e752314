//! Follows a member's keys through the whole project, and then its personal values along them.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::wiring::{Wiring, of_alias};
use super::{Holding, Past, Reach, Subject, Tie, TieKind};
use crate::expr::Formula;
use crate::flow::{Flow, Values};
use crate::project::{Datastore, DatastoreRef, Project, Role, Rule};

/// A project, with the wiring of all of its datasets.
pub struct Design<'a> {
    pub(super) project: &'a Project,
    /// By the datastore or step that they fill.
    pub(super) wirings: BTreeMap<String, Vec<Wiring>>,
    /// Empty unless the design is [given one](Self::with_past).
    pub(super) past: Past,
}

/// The datasets that once filled a datastore or step.
pub(super) struct Earlier<'a> {
    pub wirings: &'a [Wiring],
    /// Otherwise they only tell what their result was loaded from.
    pub gives_values: bool,
}

/// Which ties the inputs of a dataset take from it.
#[derive(Clone, Copy)]
enum Upstream {
    Ties,
    /// Only inputs without any do.
    FirstTies,
    KnownTies,
}

/// Each holding with its datastore or step.
type Found = Vec<(String, Holding)>;

pub(super) fn marked(datastore: &Datastore) -> impl Iterator<Item = &String> {
    datastore.columns.iter().filter(|(_, column)| column.personal).map(|(name, _)| name)
}

fn is_keyed_by(holding: &Holding, datastore: &Datastore) -> bool {
    holding.ties.iter().any(|tie| tie.kind == TieKind::Natural && tie.is(&datastore.member_key()))
}

fn has_tie(reach: &Reach, source: &str, tie: &Tie) -> bool {
    reach.at(source).iter().any(|it| it.ties.contains(tie))
}

/// Adds what is found until none of it is news.
fn grow(reach: &mut Reach, find: impl Fn(&Reach) -> Found) {
    let mut has_grown = true;
    while std::mem::take(&mut has_grown) {
        for (source, holding) in find(reach) {
            has_grown |= add(reach, &source, holding);
        }
    }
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
            for step in flow.steps.iter().chain(flow.target.is_none().then_some(&flow.body)) {
                wirings.entry(step.name.clone()).or_insert_with(|| Wiring::of_body(&flow, step));
            }
            if let Some(target) = &flow.target {
                wirings.entry(target.reference.to_string()).or_default().extend(Wiring::of_body(&flow, &flow.body));
            }
        }
        Self { project, wirings, past: Past::default() }
    }

    pub(super) fn datastore(&self, source: &str) -> Option<(&'a DatastoreRef, &'a Arc<Datastore>)> {
        self.project.datastores.get_key_value(&source.parse().ok()?)
    }

    /// The datastore that has this name, or else the same file or table.
    pub fn find(&self, name: &str, at: &str) -> Option<(&'a DatastoreRef, &'a Arc<Datastore>)> {
        self.datastore(name).or_else(|| self.project.datastores.iter().find(|(own, it)| it.place(own) == at))
    }

    /// The datasets that fill a datastore or step, or ever did.
    fn all_wirings<'s>(&'s self, source: &str) -> Vec<&'s Wiring> {
        let earlier = self.past.lineages.values().flat_map(|it| it.bodies.iter().flatten());
        self.wirings.get(source).into_iter().flatten().chain(earlier.filter(|it| it.result == source)).collect()
    }

    fn is_step(&self, source: &str) -> bool {
        self.all_wirings(source).iter().any(|it| it.is_step)
    }

    /// The columns of a datastore or step that show, or ever showed, a column of a datastore that passes this test.
    pub fn loaded_from(&self, result: &str, test: &dyn Fn(&str, &str) -> bool) -> BTreeSet<String> {
        let mut all: BTreeSet<(&str, &str)> = BTreeSet::new();
        let steps = self.inputs(result).into_iter().map(|(_, input)| input.as_str()).filter(|it| self.is_step(it));
        let wirings: Vec<&Wiring> = steps.chain([result]).flat_map(|source| self.all_wirings(source)).collect();
        loop {
            let known = all.clone();
            for wiring in &wirings {
                let passes = |field: &String| {
                    let Some((alias, column)) = field.split_once('.') else { return false };
                    let mut inputs = wiring.inputs.iter().filter(|(own, _)| own == alias);
                    inputs.any(|(_, input)| test(input, column) || known.contains(&(input.as_str(), column)))
                };
                let mappings = wiring.mappings.iter().filter(|it| it.inputs().any(passes));
                all.extend(mappings.map(|it| (wiring.result.as_str(), it.column.as_str())));
            }
            if all == known {
                return all.into_iter().filter(|(source, _)| *source == result).map(|(_, it)| it.to_owned()).collect();
            }
        }
    }

    /// The aliases in the interfaces that load a datastore and in their steps, each with what it reads.
    pub fn inputs(&self, datastore: &str) -> Vec<(&String, &String)> {
        let (mut all, mut open) = (Vec::new(), vec![datastore]);
        while let Some(source) = open.pop() {
            for (alias, input) in self.all_wirings(source).into_iter().flat_map(|it| &it.inputs) {
                if !all.contains(&(alias, input)) {
                    all.push((alias, input));
                    open.extend(self.is_step(input).then_some(input.as_str()));
                }
            }
        }
        all
    }

    /// A column and all that it is a copy of, each with its datastore or step.
    pub(super) fn originals(&self, source: &str, column: &str) -> Vec<(String, String)> {
        let mut all = vec![(source.to_owned(), column.to_owned())];
        let mut next = 0;
        while let Some((source, column)) = all.get(next).cloned() {
            for wiring in self.wirings.get(&source).into_iter().flatten() {
                let original = wiring.copied(&column).map(|(input, column)| (input.clone(), column.to_owned()));
                all.extend(original.filter(|it| !all.contains(it)));
            }
            next += 1;
        }
        all
    }

    /// By the present design alone.
    pub fn reach(&self, subject: Subject) -> Reach {
        self.reach_through(subject, &[])
    }

    pub(super) fn reach_through(&self, subject: Subject, earlier: &[Earlier]) -> Reach {
        let mut reach = self.lineage(subject, earlier);
        if self.claim(&mut reach) {
            self.spread_values(&mut reach, earlier, &Found::new());
        }
        let keyless = self.keyless_origins(&reach);
        if !keyless.is_empty() {
            self.spread_values(&mut reach, earlier, &keyless);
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
    fn lineage(&self, subject: Subject, earlier: &[Earlier]) -> Reach {
        let subject = Arc::new(subject);
        let mut reach =
            Reach { subject: subject.clone(), root: None, holdings: BTreeMap::new(), unclaimed: Vec::new() };
        for (position, seed) in subject.seeds.iter().enumerate() {
            let Some((own, mut holding)) = self.planted(seed) else { continue };
            if position == 0 {
                reach.root = Some(own.clone());
                let key = holding.ties.iter().flat_map(|tie| tie.parts.iter().zip(&subject.key));
                let personal = key.filter(|(_, it)| it.is_personal).flat_map(|(part, _)| &part.columns);
                holding.origins.extend(marked(&self.project.datastores[own]).chain(personal).cloned());
            }
            add(&mut reach, &own.to_string(), holding);
        }
        // Only once all ties are known can it be said of a value that none finds it.
        self.spread_ties(&mut reach, earlier);
        self.spread_values(&mut reach, earlier, &Found::new());
        reach
    }

    /// An earlier design gives ties only where the present one has none, since a key may have meant another member then.
    fn spread_ties(&self, reach: &mut Reach, earlier: &[Earlier]) {
        let ties =
            |(source, holding): (String, Holding)| (source, Holding { ties: holding.ties, ..Holding::default() });
        grow(reach, |reach| self.by_present(reach, Upstream::Ties).into_iter().map(ties).collect());
        if earlier.is_empty() {
            return;
        }
        let tied: BTreeSet<String> = reach.holdings.keys().cloned().collect();
        grow(reach, |reach| {
            let mut found = self.by_present(reach, Upstream::KnownTies);
            found
                .extend(earlier.iter().flat_map(|it| self.by_wirings(reach, it.wirings, Upstream::FirstTies).concat()));
            found.into_iter().filter(|(source, _)| !tied.contains(source)).map(ties).collect()
        });
    }

    /// The sources without any key that the member's values are loaded from, as with a joined table of addresses. Whatever
    /// else is loaded from those has the values too.
    fn keyless_origins(&self, reach: &Reach) -> Found {
        let tied =
            reach.holdings.iter().flat_map(|(source, all)| all.iter().map(move |it| (source.clone(), it.clone())));
        let mut all: Found = tied.filter(|(_, it)| !it.ties.is_empty()).collect();
        let (first, mut next) = (all.len(), 0);
        while let Some((result, holding)) = all.get(next).cloned() {
            let wirings = self.wirings.get(&result).into_iter().flatten().filter(|it| it.adds);
            for (source, column) in wirings.flat_map(|it| it.sources_of(holding.origins.iter())) {
                let origins: BTreeSet<String> = [column.to_owned()].into();
                let found = (source.clone(), Holding { ties: Vec::new(), columns: origins.clone(), origins });
                if reach.at(source).iter().all(|it| it.ties.is_empty()) && !all.contains(&found) {
                    all.push(found);
                }
            }
            next += 1;
        }
        all.split_off(first)
    }

    fn spread_values(&self, reach: &mut Reach, earlier: &[Earlier], keyless: &Found) {
        grow(reach, |reach| {
            let mut found = [self.by_present(reach, Upstream::KnownTies), keyless.clone()].concat();
            for Earlier { wirings, gives_values } in earlier {
                let [upstream, downstream] = self.by_wirings(reach, wirings, Upstream::KnownTies);
                found.extend(upstream);
                found.extend(
                    downstream.into_iter().filter(|_| *gives_values).map(|it| self.as_keyed_now(reach, wirings, it)),
                );
            }
            for (source, holding) in &mut found {
                holding.ties.retain(|tie| has_tie(reach, source, tie));
                // Those that made the sources personal have their key all the same.
                if holding.ties.is_empty() && !keyless.is_empty() {
                    let tied = reach.at(source).iter().filter(|it| !it.ties.is_empty());
                    holding.columns.retain(|column| !tied.clone().any(|it| it.origins.contains(column)));
                }
            }
            found
        });
    }

    /// For values that earlier datasets put in a table beside a key that the present design doesn't know.
    fn as_keyed_now(
        &self,
        reach: &Reach,
        wirings: &[Wiring],
        (source, holding): (String, Holding),
    ) -> (String, Holding) {
        let Some((own, datastore)) = self.datastore(&source) else { return (source, holding) };
        if holding.columns.is_empty() || holding.ties.iter().any(|tie| has_tie(reach, &source, tie)) {
            return (source, holding);
        }
        // What a table of members has under an earlier key is a member of its own, which is erased by that key.
        let has_members = datastore.is_dimension() || reach.root.as_ref() == Some(own);
        let is_blanked =
            |it: &Holding| is_keyed_by(it, datastore) && holding.columns.iter().all(|column| it.holds(column));
        if has_members && reach.at(&source).iter().any(is_blanked) {
            return (source, Holding::default());
        }
        // A source's column that has gone, and whose place in the key another has taken, was renamed.
        let has_gone = |wiring: &Wiring, column: &String| {
            let copied = wiring.copied(column).and_then(|(input, column)| Some((self.datastore(input)?.1, column)));
            copied.is_some_and(|(input, column)| !input.columns.contains_key(column))
        };
        let ties = reach.at(&source).iter().flat_map(|it| &it.ties);
        let tie = ties.filter(|tie| wirings.iter().all(|it| tie.columns().all(|column| has_gone(it, column)))).take(1);
        let holding = Holding { ties: tie.cloned().collect(), ..holding };
        (source, holding)
    }

    fn by_present(&self, reach: &Reach, upstream: Upstream) -> Found {
        let wired = self.wirings.values().flat_map(|wirings| self.by_wirings(reach, wirings, upstream).concat());
        self.by_roles(reach).into_iter().chain(wired).collect()
    }

    /// What the datasets that fill one datastore or step show of their inputs, and what they pass on to it.
    fn by_wirings(&self, reach: &Reach, wirings: &[Wiring], upstream: Upstream) -> [Found; 2] {
        let Some(Wiring { result, .. }) = wirings.first() else { return Default::default() };
        let (mut of_inputs, mut of_result, mut given) = (Vec::new(), Vec::new(), Vec::new());
        for wiring in wirings {
            let roles = wiring.roles(reach);
            for (role, (alias, source)) in roles.iter().flat_map(|role| wiring.inputs.iter().map(move |it| (role, it)))
            {
                let mut own = of_alias(&role.holding, alias);
                let takes_ties = match upstream {
                    // What is equal in the joined rows need not be in all of the input's.
                    Upstream::Ties => !role.aliases.contains(alias),
                    Upstream::FirstTies => reach.at(source).is_empty(),
                    Upstream::KnownTies => false,
                };
                own.ties.retain(|tie| takes_ties || has_tie(reach, source, tie));
                of_inputs.push((source.clone(), own));
            }
            if wiring.adds {
                let mut passed = Vec::from_iter(roles.iter().map(|role| wiring.passed_on(&role.holding)));
                passed.iter_mut().for_each(|it| it.ties.retain(|tie| wiring.is_on_all_sides(tie, &roles)));
                given.push((wiring, passed));
                of_result.extend(roles.iter().map(|role| (result.clone(), wiring.moved(&role.holding))));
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
            of_result.push((result.clone(), Holding { ties, ..passed.clone() }));
        }
        [of_inputs, of_result]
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
                if let Some(shared) = self.project.shared_members(reference) {
                    for column in [&shared.member, &shared.parent] {
                        add(&shared.reference, vec![Tie::of_columns(TieKind::Natural, &[column])]);
                    }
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
        let others: Vec<Reach> = others.map(|subject| self.lineage(subject, &[])).collect();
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
