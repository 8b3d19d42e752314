//! How one dataset passes on keys and personal values: through its mappings, joins and lookups.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Holding, Reach, Tie, TieKind, result_name, source_name};
use crate::expr::Formula;
use crate::flow::{Body, Bound, Branch, ColumnUse, Flow, Origin, QueryStep, is_bookkeeping};
use crate::project::{Role as ColumnRole, SetOperator};

/// A column of the joined rows is called `alias.column` here.
#[derive(Clone, Serialize, Deserialize)]
pub struct Wiring {
    /// The datastore or step that gets the rows.
    pub result: String,
    pub is_step: bool,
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

#[derive(Clone, Serialize, Deserialize)]
pub struct Mapped {
    pub column: String,
    pub formula: Option<Formula>,
    /// The columns of its own row whose values show in it.
    shown: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    windows: Vec<Window>,
    /// In place of a formula: the columns that a query's `UNION` puts into it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    united: Vec<Formula>,
}

/// Columns whose values come from any row with the same values of `partition`.
#[derive(Clone, Serialize, Deserialize)]
struct Window {
    shown: Vec<String>,
    partition: Vec<Formula>,
}

impl Window {
    /// Whether all rows of a partition are about the same member.
    fn stays_with(&self, holding: &Holding) -> bool {
        let has = |value: &Formula| self.partition.contains(value);
        let is_fixed = |part: &Formula| has(part) || part.columns.iter().all(|it| has(&Formula::column(it)));
        holding.ties.iter().any(|tie| tie.kind != TieKind::Path && tie.parts.iter().all(is_fixed))
    }
}

impl Mapped {
    fn new(column: &str, bound: &Bound, formula: Option<Formula>) -> Self {
        let (mut own, mut windows) = (bound.expression.shown_references(), Vec::new());
        let fields = |indexes: Vec<usize>| indexes.into_iter().map(|index| field(&bound.columns[index])).collect();
        for (references, partition) in bound.expression.windows(&|index| whole_field(bound, index)) {
            let shown = fields(own.extract_if(.., |index| references.contains(index)).collect());
            windows.push(Window { shown, partition });
        }
        Self { column: column.to_owned(), formula, shown: fields(own), windows, united: Vec::new() }
    }

    /// For a column of a query, whose expression only says which columns go into it.
    fn follow_query(&mut self, query: &QueryStep) {
        for (_, input, partition) in query.moved.iter().filter(|(column, ..)| *column == self.column) {
            let partition = partition.iter().map(|it| Formula::column(&field(it))).collect();
            self.shown.retain(|it| *it != field(input));
            self.windows.push(Window { shown: vec![field(input)], partition });
            self.formula = None;
        }
        self.united = self.formula.take_if(|it| it.as_column().is_none()).map(|it| it.choices()).unwrap_or_default();
    }

    /// The columns whose values show in it, from whichever row.
    pub fn inputs(&self) -> impl Iterator<Item = &String> {
        self.shown.iter().chain(self.windows.iter().flat_map(|window| &window.shown))
    }

    /// The holding's columns that show in it in the member's own rows.
    pub fn keeps<'a>(&'a self, holding: &'a Holding) -> impl Iterator<Item = &'a String> {
        let windows = self.windows.iter().filter(|it| it.stays_with(holding));
        self.shown.iter().chain(windows.flat_map(|it| &it.shown)).filter(|it| holding.columns.contains(*it))
    }

    /// Those that it may show in another's.
    pub fn moves<'a>(&'a self, holding: &'a Holding) -> impl Iterator<Item = &'a String> {
        let windows = self.windows.iter().filter(|it| !it.stays_with(holding));
        windows.flat_map(|it| &it.shown).filter(|it| holding.columns.contains(*it))
    }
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

fn whole_field(bound: &Bound, index: usize) -> Option<String> {
    bound.columns[index].fields.is_empty().then(|| field(&bound.columns[index]))
}

fn formula(bound: &Bound) -> Option<Formula> {
    bound.expression.formula(&|index| whole_field(bound, index))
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
            is_step: flow.target.is_none() || body.name != flow.body.name,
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
            let formula = formula(&mapping.value).map(|it| wiring.chosen(it));
            let mut mapped = Mapped::new(&mapping.column, &mapping.value, formula);
            body.query.iter().for_each(|query| mapped.follow_query(query));
            if role.is_some_and(ColumnRole::is_filled) {
                (mapped.shown, mapped.windows) = (Vec::new(), Vec::new());
            }
            wiring.mappings.push(mapped);
        }
        target.iter().flat_map(|it| &it.own).for_each(|own| wiring.follow(&own.feeds()));
        wiring
    }

    /// Those of an interface or a step itself.
    pub fn of_body(flow: &Flow, body: &Body) -> Vec<Self> {
        (0..body.branches.len()).map(|dataset| Self::new(flow, body, dataset)).collect()
    }

    /// `source` gives the new name of a datastore or step, and `column` that of one of its columns, from the old ones.
    pub fn rename(&mut self, source: &dyn Fn(&str) -> String, column: &dyn Fn(&str, &str) -> String) {
        let inputs = self.inputs.clone();
        let field = |field: &str| {
            let renamed = field.split_once('.').and_then(|(alias, name)| {
                let (_, input) = inputs.iter().find(|(own, _)| own == alias)?;
                Some(format!("{alias}.{}", column(input, name)))
            });
            renamed.unwrap_or_else(|| field.to_owned())
        };
        let (mut fields, mut formulas) = (Vec::new(), Vec::from_iter(self.equal.iter_mut().flatten()));
        for (matched, sought) in &mut self.sought {
            fields.extend(sought.iter_mut().chain([matched]));
        }
        for mapped in &mut self.mappings {
            mapped.column = column(&self.result, &mapped.column);
            fields.extend(&mut mapped.shown);
            formulas.extend(mapped.formula.iter_mut().chain(&mut mapped.united));
            for window in &mut mapped.windows {
                fields.extend(&mut window.shown);
                formulas.extend(&mut window.partition);
            }
        }
        fields.into_iter().for_each(|it| *it = field(it));
        formulas.into_iter().for_each(|it| *it = it.renamed(&field));
        self.inputs.iter_mut().for_each(|(_, input)| *input = source(input));
        self.result = source(&self.result);
    }

    /// A strategy of the project's own shows some columns of the target in others, and over several runs passes them on.
    fn follow(&mut self, feeds: &[(&String, Vec<&String>)]) {
        let mut has_grown = true;
        while std::mem::take(&mut has_grown) {
            for (column, inputs) in feeds {
                let shown = inputs.iter().filter_map(|input| self.mapped(input)).flat_map(|it| it.shown.clone());
                let mut shown: BTreeSet<String> = shown.collect();
                shown.retain(|field| self.mapped(column).is_none_or(|own| !own.shown.contains(field)));
                has_grown |= !shown.is_empty();
                match self.mappings.iter_mut().find(|own| own.column == **column) {
                    Some(own) => own.shown.extend(shown),
                    None => self.mappings.push(Mapped {
                        column: (*column).clone(),
                        formula: None,
                        shown: Vec::from_iter(shown),
                        windows: Vec::new(),
                        united: Vec::new(),
                    }),
                }
            }
        }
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

    /// The datastore or step, and its column, that a column of the result is a copy of.
    pub fn copied(&self, column: &str) -> Option<(&String, &str)> {
        let (alias, column) = self.mapped(column)?.formula.as_ref()?.as_column()?.split_once('.')?;
        self.inputs.iter().find(|(own, _)| own == alias).map(|(_, input)| (input, column))
    }

    /// A holding of the result, over the joined rows.
    pub fn behind(&self, holding: &Holding) -> Holding {
        let mut behind = Holding::default();
        for side in 0..self.mappings.iter().map(|it| it.united.len()).fold(1, usize::max) {
            let value =
                |column: &str| self.mapped(column).and_then(|it| it.formula.as_ref().or(it.united.get(side))).cloned();
            behind.absorb(Holding {
                ties: holding.ties.iter().filter_map(|tie| tie.over(&value)).collect(),
                ..Holding::default()
            });
        }
        for mapped in holding.origins.iter().filter_map(|column| self.mapped(column)) {
            // A key that is merely part of a personal value stays a key.
            let origins =
                mapped.inputs().filter(|it| mapped.inputs().count() == 1 || behind.key_position(it).is_none());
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
            let copies =
                self.mappings.iter().filter(|it| it.formula.as_ref() == Some(value) || it.united.contains(value));
            Vec::from_iter(copies.map(|it| Formula::column(&it.column)))
        };
        let options = |part: &Formula| match copies(part) {
            copies if copies.is_empty() => Vec::from_iter(part.over(&|it| copy_of(self, it))),
            copies => copies,
        };
        let personal = self.mappings.iter().filter(|it| it.keeps(holding).next().is_some());
        let mut passed = Holding { columns: personal.map(|it| it.column.clone()).collect(), ..Holding::default() };
        let ties = holding.ties.iter().flat_map(|tie| variants(tie, &options)).collect();
        passed.absorb(Holding { ties, ..Holding::default() });
        passed
    }

    /// Whether each side of a `UNION` has such a key in these columns of the result. Another's 17 may be a supplier's.
    pub fn is_on_all_sides(&self, tie: &Tie, roles: &[Role]) -> bool {
        let ties = roles.iter().flat_map(|role| &role.holding.ties).filter(|it| it.kind == tie.kind);
        let mut sides = tie.columns().filter_map(|column| self.mapped(column)).flat_map(|it| &it.united);
        sides.all(|side| ties.clone().any(|it| it.parts.contains(side)))
    }

    /// The columns of its sources, each with its datastore or step, that these of the result are loaded from.
    pub fn sources_of<'s, 'c>(&'s self, columns: impl Iterator<Item = &'c String>) -> Vec<(&'s String, &'s str)> {
        let is_lookup =
            |alias: &str| self.sought.iter().any(|(it, _)| it.split_once('.').is_some_and(|(own, _)| own == alias));
        let source = |field: &'s String| {
            let (alias, column) = field.split_once('.').filter(|(alias, _)| !is_lookup(alias))?;
            self.inputs.iter().find(|(own, _)| own == alias).map(|(_, input)| (input, column))
        };
        columns.filter_map(|column| self.mapped(column)).flat_map(Mapped::inputs).filter_map(source).collect()
    }

    /// The columns of the result in which a window may put a holding's values into another's rows. No key finds those.
    pub fn moved(&self, holding: &Holding) -> Holding {
        let personal = self.mappings.iter().filter(|it| it.moves(holding).next().is_some());
        Holding { columns: personal.map(|it| it.column.clone()).collect(), ..Holding::default() }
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
