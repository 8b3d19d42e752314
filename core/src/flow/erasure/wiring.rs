//! How one dataset passes on keys and personal values: through its mappings, joins and lookups.

use std::collections::BTreeSet;

use super::{Holding, Reach, Tie, result_name, source_name};
use crate::expr::Formula;
use crate::flow::{Body, Bound, Branch, ColumnUse, Flow, Origin, is_bookkeeping};
use crate::project::{Role as ColumnRole, SetOperator};

/// A column of the joined rows is called `alias.column` here.
pub struct Wiring {
    /// The datastore or step that gets the rows.
    pub result: String,
    /// Whether the dataset gives rows, rather than taking some away.
    pub adds: bool,
    /// Each alias, with the datastore or step that it reads.
    pub inputs: Vec<(String, String)>,
    pub mappings: Vec<Mapped>,
    /// The values in each list are equal.
    equal: Vec<Vec<Formula>>,
    /// Each column that a lookup matches, with those that it looks for.
    sought: Vec<(String, Vec<String>)>,
}

pub struct Mapped {
    pub column: String,
    pub formula: Option<Formula>,
    /// The columns whose values show in it.
    pub shown: Vec<String>,
}

/// A holding of the joined rows.
pub struct Role {
    pub holding: Holding,
    /// The aliases that brought ties of their own.
    pub aliases: BTreeSet<String>,
}

pub fn inputs(branch: &Branch) -> impl Iterator<Item = (&String, Origin)> {
    let lookups = branch.lookups.iter().map(|lookup| (&lookup.alias, Origin::Read(lookup.read)));
    branch.sources.iter().map(|source| (&source.alias, source.origin)).chain(lookups)
}

fn field(used: &ColumnUse) -> String {
    format!("{}.{}", used.alias.as_deref().unwrap_or_default(), used.column)
}

fn formula(bound: &Bound) -> Option<Formula> {
    bound.expression.formula(&|index| bound.columns[index].fields.is_empty().then(|| field(&bound.columns[index])))
}

fn shown(bound: &Bound) -> Vec<String> {
    bound.expression.shown_references().into_iter().map(|index| field(&bound.columns[index])).collect()
}

/// A tie for each way of choosing one of the options for each part.
fn variants(tie: &Tie, options: &dyn Fn(&Formula) -> Vec<Formula>) -> Vec<Tie> {
    let mut all = vec![Vec::new()];
    for options in tie.parts.iter().map(options) {
        let longer =
            |parts: &Vec<Formula>| Vec::from_iter(options.iter().map(|it| [parts.clone(), vec![it.clone()]].concat()));
        all = all.iter().flat_map(longer).collect();
    }
    let ties = all.into_iter().map(|parts| Tie { kind: tie.kind.clone(), parts });
    ties.filter(|tie| tie.columns().next().is_some()).collect()
}

impl Wiring {
    pub fn new(flow: &Flow, body: &Body, dataset: usize) -> Self {
        let branch = &body.branches[dataset];
        let mut wiring = Self {
            result: result_name(flow, body),
            adds: dataset == 0 || matches!(branch.operator, SetOperator::Union | SetOperator::UnionAll),
            inputs: inputs(branch).map(|(alias, origin)| (alias.clone(), source_name(flow, origin))).collect(),
            mappings: Vec::new(),
            equal: Vec::new(),
            sought: Vec::new(),
        };
        let joins = branch.joins.iter().filter_map(|join| join.condition.as_ref());
        let filters = branch.filters.iter().map(|filter| &filter.condition);
        // A filter that picks one member doesn't make a constant that member's key.
        let joining = filters
            .flat_map(Bound::conjuncts)
            .filter(|it| it.columns.iter().any(|used| used.alias != it.columns[0].alias));
        for condition in joins.flat_map(Bound::conjuncts).chain(joining) {
            formula(&condition).and_then(|it| it.sides()).into_iter().for_each(|sides| wiring.equate(sides));
        }
        for lookup in &branch.lookups {
            for (column, value) in &lookup.matches {
                let matched = format!("{}.{column}", lookup.alias);
                formula(value).into_iter().for_each(|value| wiring.equate([Formula::column(&matched), value]));
                wiring.sought.push((matched, shown(value)));
            }
        }
        let target = flow.target.as_ref().filter(|_| body.name == flow.body.name);
        for mapping in branch.mappings.iter().filter(|mapping| !is_bookkeeping(&mapping.column)) {
            let role = target.and_then(|target| target.datastore.columns.get(&mapping.column)?.role);
            let shown = if role.is_some_and(ColumnRole::is_filled) { Vec::new() } else { shown(&mapping.value) };
            let formula = formula(&mapping.value).map(|it| wiring.chosen(it));
            wiring.mappings.push(Mapped { column: mapping.column.clone(), formula, shown });
        }
        wiring
    }

    fn equate(&mut self, sides: [Formula; 2]) {
        let met = self.equal.extract_if(.., |values| sides.iter().any(|side| values.contains(side)));
        let mut values: Vec<Formula> = met.flatten().filter(|it| !sides.contains(it)).collect();
        values.extend(sides);
        self.equal.push(values);
    }

    fn equals(&self, value: &Formula) -> Vec<Formula> {
        self.equal.iter().find(|values| values.contains(value)).cloned().unwrap_or_else(|| vec![value.clone()])
    }

    /// A `coalesce` of one value and a default, or of the two sides of an outer join, is that value.
    fn chosen(&self, value: Formula) -> Formula {
        match &value.choices()[..] {
            [first, others @ ..] if others.iter().all(|it| self.equals(first).contains(it)) => first.clone(),
            _ => value,
        }
    }

    pub fn mapped(&self, column: &str) -> Option<&Mapped> {
        self.mappings.iter().find(|it| it.column == column)
    }

    /// A holding of the result, over the joined rows.
    fn behind(&self, holding: &Holding) -> Holding {
        let ties = holding.ties.iter().filter_map(|tie| tie.over(&|column| self.mapped(column)?.formula.clone()));
        let mut behind = Holding { ties: ties.collect(), ..Holding::default() };
        for mapped in holding.origins.iter().filter_map(|column| self.mapped(column)) {
            // A key that is merely part of a personal value stays a key.
            let origins = mapped.shown.iter().filter(|it| mapped.shown.len() == 1 || behind.key_position(it).is_none());
            let origins: Vec<String> = origins.cloned().collect();
            behind.origins.extend(origins);
        }
        behind
    }

    /// What the inputs and the result hold, over the joined rows. Those whose keys are equal there are one.
    pub fn roles(&self, reach: &Reach) -> Vec<Role> {
        let of_inputs = self.inputs.iter().flat_map(|(alias, source)| {
            reach.at(source).iter().map(move |it| Role {
                holding: Holding { origins: BTreeSet::new(), ..it.under(alias) },
                aliases: [alias.clone()].into(),
            })
        });
        let of_result = reach.at(&self.result).iter().map(|it| Role { holding: self.behind(it), aliases: [].into() });
        let mut roles: Vec<Role> = Vec::new();
        let mut add = |mut role: Role| {
            let ties = role.holding.ties.iter().flat_map(|tie| variants(tie, &|part| self.equals(part))).collect();
            role.holding.absorb(Holding { ties, ..Holding::default() });
            for other in Vec::from_iter(roles.extract_if(.., |other| other.holding.is_same_role(&role.holding))) {
                role.holding.absorb(other.holding);
                role.aliases.extend(other.aliases);
            }
            role.holding.settle_keys(&reach.subject);
            roles.push(role);
        };
        for role in of_inputs.chain(of_result) {
            // What a lookup matches with a personal value is that value, and once it is blank nothing finds the member.
            let is_value = |matched: &String| {
                role.holding.columns.contains(matched) && role.holding.key_position(matched).is_none()
            };
            let sought = self.sought.iter().filter(|(matched, _)| is_value(matched));
            let columns: BTreeSet<String> = sought.flat_map(|(_, columns)| columns.clone()).collect();
            add(Role { holding: Holding { ties: Vec::new(), origins: columns.clone(), columns }, aliases: [].into() });
            add(role);
        }
        roles
    }

    /// A holding of the joined rows, in the columns of the result.
    pub fn passed_on(&self, holding: &Holding) -> Holding {
        let copies = |value: &Formula| {
            let copies = self.mappings.iter().filter(|it| it.formula.as_ref() == Some(value));
            Vec::from_iter(copies.map(|it| Formula::column(&it.column)))
        };
        let options = |part: &Formula| match copies(part) {
            copies if copies.is_empty() => Vec::from_iter(part.over(&|it| copy_of(self, it))),
            copies => copies,
        };
        let personal = self.mappings.iter().filter(|it| it.shown.iter().any(|it| holding.columns.contains(it)));
        let mut passed = Holding { columns: personal.map(|it| it.column.clone()).collect(), ..Holding::default() };
        let ties = holding.ties.iter().flat_map(|tie| variants(tie, &options)).collect();
        passed.absorb(Holding { ties, ..Holding::default() });
        passed
    }
}

/// A column of the result that is a copy of this one.
fn copy_of(wiring: &Wiring, column: &str) -> Option<Formula> {
    let copy = wiring.mappings.iter().find(|it| it.formula == Some(Formula::column(column)))?;
    Some(Formula::column(&copy.column))
}

/// The part of a holding of the joined rows that one alias has, in its own columns.
pub fn of_alias(holding: &Holding, alias: &str) -> Holding {
    let own = |field: &str| field.split_once('.').filter(|(own, _)| *own == alias).map(|(_, it)| it.to_owned());
    let ties = holding.ties.iter().filter_map(|tie| tie.over(&|field| Some(Formula::column(&own(field)?))));
    Holding {
        ties: ties.collect(),
        columns: BTreeSet::new(),
        origins: holding.origins.iter().filter_map(|it| own(it)).collect(),
    }
}
