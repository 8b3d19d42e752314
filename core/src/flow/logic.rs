//! Fingerprints of an interface's logic and of each mapping, by which a run notices a change.
//!
//! They are stored. If the text that they are made from changes, as with the name of a variant that is printed or the
//! parser's spelling, every target reads its sources again. `tests/product/stored.rs` of the server notices that.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::query::spelt;
use super::{Body, Bound, Branch, ColumnUse, Flow, Lookup, Origin, QueryStep, Read, is_lookup_time};
use crate::project::{Column, Datastore, JoinKind, fold, same_name};
use crate::types::Kind;

/// How one column is computed. A dimension takes a change of this as leave to correct history, so it is blind to
/// renames, and to what only chooses which keys there are.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MappingLogic {
    shape: String,
    /// Where it uses variables: the shape without their values. Format 1 kept none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    formula: Option<String>,
    inputs: Vec<Ingredient>,
}

/// A source's column that goes into a mapping.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Ingredient {
    /// Only where it takes that to tell two uses of a datastore apart.
    alias: Option<String>,
    datastore: String,
    resource: String,
    /// Its name, and any earlier ones.
    names: Vec<String>,
}

impl MappingLogic {
    /// A datastore may have another name or another file, but not both at once, and a variable another value.
    pub fn is_same_as(&self, earlier: &Self, is_of_format_1: bool) -> bool {
        let is_same = |(now, then): (&Ingredient, &Ingredient)| {
            (now.datastore == then.datastore || now.resource == then.resource)
                && now.alias.as_ref().zip(then.alias.as_ref()).is_none_or(|(now, then)| now == then)
                && now.names.iter().any(|name| then.names.contains(name))
        };
        let is_same_formula =
            self.formula.is_some() && (self.formula == earlier.formula || earlier.formula.is_none() && is_of_format_1);
        (self.shape == earlier.shape || is_same_formula)
            && self.inputs.len() == earlier.inputs.len()
            && self.inputs.iter().zip(&earlier.inputs).all(is_same)
    }

    /// Whether it is the same as an earlier one only because it is blind to the values of variables.
    pub fn has_other_values_than(&self, earlier: &Self) -> bool {
        self.shape != earlier.shape
    }

    /// The datastore of its first input, and that one's file or table.
    pub fn source(&self) -> Option<(&str, &str)> {
        self.inputs.first().map(|input| (input.datastore.as_str(), input.resource.as_str()))
    }

    fn take(&mut self, read: &Read, alias: Option<&str>, column: &String) {
        let earlier = read.datastore.columns.get(column).into_iter().flat_map(|it| &it.also_named);
        self.inputs.push(Ingredient {
            alias: alias.map(fold),
            datastore: read.reference.to_string(),
            resource: read.datastore.resource(&read.reference).to_owned(),
            names: [column].into_iter().chain(earlier).map(|name| fold(name)).collect(),
        });
    }
}

/// 128-bit FNV-1a, which is the same in every version and on every machine.
pub(crate) fn digest(text: &str) -> String {
    let step = |hash: u128, byte: u8| (hash ^ u128::from(byte)).wrapping_mul(0x0100_0000_0000_0000_0000_013b);
    format!("{:032x}", text.bytes().fold(0x6c62_272e_07bb_0142_62b8_2175_6295_c58d, step))
}

impl Flow {
    /// Without names, spacing, or letter case outside its texts.
    fn shape(&self, bound: &Bound) -> String {
        let tree = bound.expression.tree.to_string();
        let parts = tree.split('\'').enumerate().map(|(i, part)| if i % 2 == 0 { fold(part) } else { part.to_owned() });
        let values = bound.variables.iter().map(|index| &self.variables[*index]);
        let values: Vec<_> = values.map(|variable| (variable.data_type.to_string(), &variable.value)).collect();
        let fields: Vec<_> = bound.columns.iter().map(|used| &used.fields).collect();
        format!("{} {values:?} {fields:?};", parts.collect::<Vec<_>>().join("'"))
    }

    pub(super) fn condition_mark(&self, bound: &Bound) -> String {
        let columns = bound.columns.iter().map(|used| ColumnUse { alias: None, ..used.clone() }).collect();
        digest(&self.spelt(&Bound { variables: Vec::new(), columns, ..bound.clone() })).split_off(16)
    }

    fn spelt(&self, bound: &Bound) -> String {
        let names = bound.columns.iter().map(|used| fold(&format!("{:?}.{} ", used.alias, used.column)));
        self.shape(bound) + &names.collect::<String>()
    }

    fn read_logic(&self, read: &Read) -> String {
        let column = |(name, column): (&String, &Column)| {
            (fold(name), Column { description: String::new(), personal: false, ..column.clone() })
        };
        let columns =
            read.datastore.columns.iter().filter(|(name, _)| read.columns.contains(name)).map(column).collect();
        let (description, filters, constraints) = Default::default();
        let bare =
            Datastore { description, columns, filters, constraints, fresh: None, ..Datastore::clone(&read.datastore) };
        let filters: String = read.filters.iter().map(|filter| self.spelt(filter)).collect();
        format!("{} {} {filters}", read.reference, serde_json::json!(bare))
    }

    /// The values of its variables, in the order of the text.
    fn query_values(&self, query: &QueryStep) -> String {
        let words = query.select.iter().flat_map(|select| &select.variables);
        let variables = words.filter_map(|word| self.variables.iter().find(|it| same_name(&it.name, &word.name)));
        format!("{:?}", Vec::from_iter(variables.map(|it| (it.data_type.to_string(), &it.value))))
    }

    fn query_logic(&self, query: &QueryStep) -> String {
        query.select.iter().map(|select| spelt(select, &|_, _| None)).collect::<String>() + &self.query_values(query)
    }

    fn branch_logic(&self, branch: &Branch) -> String {
        let mut text = branch.operator.word().to_owned();
        text.extend(branch.sources.iter().map(|source| format!("{} {:?};", fold(&source.alias), source.origin)));
        for join in &branch.joins {
            text += &format!("{} {:?} {:?}", join.kind.word(), join.left, join.right);
            text.extend(join.condition.iter().map(|condition| self.spelt(condition)));
        }
        for lookup in &branch.lookups {
            text += &format!(
                "{} {} {}",
                fold(&lookup.alias),
                lookup.read,
                lookup.compared().map(|column| fold(column) + " ").collect::<String>()
            );
            text.extend(lookup.inputs().map(|input| self.spelt(input)));
        }
        text.extend(branch.filters.iter().map(|filter| self.spelt(&filter.condition)));
        let mappings = branch.mappings.iter().filter(|mapping| !is_lookup_time(&mapping.column));
        let mappings: BTreeMap<_, _> = mappings.map(|it| (fold(&it.column), self.spelt(&it.value))).collect();
        format!("{text}{mappings:?}")
    }

    /// A short digest that tells a dataset from the others, wherever it stands among them.
    pub fn dataset_mark(&self, branch: &Branch) -> String {
        let filters = branch.filters.iter().map(|filter| &filter.condition);
        let text: String = filters.chain(branch.mappings.iter().map(|it| &it.value)).map(|it| self.spelt(it)).collect();
        digest(&text).split_off(24)
    }

    /// A short digest that tells a lookup from the others, in whichever step it stands.
    pub fn lookup_mark(&self, lookup: &Lookup) -> String {
        let is_only = self.lookups().filter(|other| other.read == lookup.read).count() == 1;
        let (alias, place) = (if is_only { "" } else { &lookup.alias }, self.reads[lookup.read].place());
        let compared: Vec<_> = lookup.compared().collect();
        digest(&fold(&format!("{alias} {place} {compared:?} {}", lookup.at.is_some()))).split_off(24)
    }

    /// A mark of each condition by which it leaves rows of its sources out.
    pub fn restrictions(&self) -> BTreeSet<String> {
        let joins = self
            .branches()
            .flat_map(|branch| &branch.joins)
            .filter(|join| !matches!(join.kind, JoinKind::Left | JoinKind::Full));
        let filters = self.branches().flat_map(|branch| &branch.filters).map(|it| &it.condition);
        let conditions =
            filters.chain(self.reads.iter().flat_map(|read| &read.filters)).chain(joins.flat_map(|it| &it.condition));
        let queries = self.queries().map(|query| digest(&query.shape.0).split_off(16));
        conditions.flat_map(Bound::conjuncts).map(|it| self.condition_mark(&it)).chain(queries).collect()
    }

    /// Of all that decides which rows the interface gives, and what they hold.
    pub fn fingerprint(&self) -> String {
        let mut text: String = self.reads.iter().map(|read| self.read_logic(read)).collect();
        for body in self.steps.iter().chain([&self.body]) {
            text.extend(body.branches.iter().map(|branch| self.branch_logic(branch)));
            text += &body.distinct.to_string();
            text.extend(body.query.iter().map(|query| self.query_logic(query)));
        }
        if let Some(target) = &self.target {
            let columns = target.declared();
            let kept = |column: &Column| (column.data_type.to_string(), column.role, column.level, column.on_change);
            let columns: BTreeMap<_, _> = columns.map(|(name, column)| (fold(name), kept(column))).collect();
            let key = target.key.as_ref().map(|key| &key.columns);
            let load = &target.load;
            text += &serde_json::json!([columns, key, load.strategy, load.grain, load.order, load.missing]).to_string();
            text.extend(target.own.iter().map(|own| own.logic()));
            text.extend(target.shared.iter().map(|shared| {
                let roles = shared.datastore.columns.iter().map(|(name, column)| (fold(name), column.role));
                serde_json::json!([shared.table.to_string(), BTreeMap::from_iter(roles)]).to_string()
            }));
        }
        digest(&text)
    }

    /// By the column's name in lower case.
    pub fn mapping_logic(&self) -> BTreeMap<String, MappingLogic> {
        let mut all = self.valued_mapping_logic();
        if !self.variables.is_empty() {
            let mut blind = self.clone();
            blind.variables.iter_mut().for_each(|variable| variable.value = None);
            for (logic, blind) in all.values_mut().zip(blind.valued_mapping_logic().into_values()) {
                logic.formula = (blind.shape != logic.shape).then_some(blind.shape);
            }
        }
        all
    }

    fn valued_mapping_logic(&self) -> BTreeMap<String, MappingLogic> {
        let one = |column: &String| {
            let mut logic = MappingLogic::default();
            self.trace_column(&self.body, column, &mut logic, &mut Vec::new());
            // A type with more places, or with a time of day, gives other values.
            let declared = self.target.as_ref().and_then(|target| target.datastore.columns.get(column));
            let fineness =
                declared.map(|it| (it.data_type.exact().map(|(_, places)| places), it.data_type.kind() == Kind::Date));
            (fold(column), MappingLogic { shape: digest(&format!("{}{fineness:?}", logic.shape)), ..logic })
        };
        self.body.columns.iter().map(one).collect()
    }

    fn trace_column<'a>(&'a self, body: &'a Body, column: &str, logic: &mut MappingLogic, seen: &mut Vec<&'a Bound>) {
        for branch in &body.branches {
            // Any part of a query may have a say in any of its columns.
            if let Some(query) = &body.query {
                let position = body.columns.iter().position(|own| same_name(own, column));
                logic.shape += &digest(&format!("{} {position:?} {}", query.shape.0, self.query_values(query)));
                query.shape.1.iter().for_each(|names| self.trace(branch, names, logic, seen));
            }
            let mappings = branch.mappings.iter().filter(|mapping| same_name(&mapping.column, column));
            mappings.for_each(|mapping| self.trace(branch, &mapping.value, logic, seen));
        }
    }

    fn trace<'a>(&'a self, branch: &'a Branch, bound: &'a Bound, logic: &mut MappingLogic, seen: &mut Vec<&'a Bound>) {
        if seen.iter().any(|earlier| std::ptr::eq(*earlier, bound)) {
            return;
        }
        seen.push(bound);
        logic.shape += &self.shape(bound);
        for ColumnUse { alias, column, .. } in &bound.columns {
            let alias = alias.as_deref().unwrap_or_default();
            let source = branch.sources.iter().position(|source| source.alias == alias);
            let lookup = branch.lookups.iter().find(|lookup| lookup.alias == alias);
            let origin =
                source.map(|index| branch.sources[index].origin).or(lookup.map(|lookup| Origin::Read(lookup.read)));
            // Which row a value comes from is part of it, unless that is the row which gives the key.
            let is_found = !self.gives_key(branch, alias);
            match origin {
                Some(Origin::Step(step)) => self.trace_column(&self.steps[step], column, logic, seen),
                Some(Origin::Read(index)) => {
                    let read = &self.reads[index];
                    let uses = branch.sources.iter().filter(|it| Some(it.origin) == origin).count()
                        + branch.lookups.iter().filter(|it| it.read == index).count();
                    let filters = || read.filters.iter().filter(|_| is_found);
                    logic.shape.extend(filters().map(|filter| self.shape(filter)));
                    let filtered = filters().flat_map(|filter| &filter.columns).map(|used| &used.column);
                    for column in
                        [column].into_iter().chain(lookup.into_iter().flat_map(Lookup::compared)).chain(filtered)
                    {
                        logic.take(read, Some(alias).filter(|_| uses > 1), column);
                    }
                }
                None => {}
            }
            let conditions = branch.joins.iter().filter_map(|join| join.condition.as_ref());
            let conditions = conditions.filter(|it| is_found && it.uses(alias));
            conditions
                .chain(lookup.into_iter().flat_map(Lookup::inputs))
                .for_each(|it| self.trace(branch, it, logic, seen));
        }
    }

    fn gives_key(&self, branch: &Branch, alias: &str) -> bool {
        let is_key = |column: &str| {
            self.target.iter().flat_map(|it| &it.key).flat_map(|it| &it.columns).any(|key| same_name(key, column))
        };
        let is_alone = branch.joins.is_empty() && branch.sources.iter().any(|source| source.alias == alias);
        is_alone || branch.mappings.iter().any(|mapping| is_key(&mapping.column) && mapping.value.uses(alias))
    }
}
