//! Fingerprints of an interface's logic and of each mapping, by which a run notices a change.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Body, Bound, Branch, ColumnUse, Flow, Input, Lookup, Origin, Read, is_bookkeeping, is_lookup_time};
use crate::project::{Column, Datastore, fold, same_name};
use crate::sql::Kind;

/// How one column is computed. A dimension takes a change of this as leave to correct history, so it is blind to
/// renames, and to filters and files, which choose rows and don't change what a value means.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MappingLogic {
    shape: String,
    /// For each column that goes into it: the alias, the datastore, and its name, then any earlier names.
    inputs: Vec<(String, String, Vec<String>)>,
}

impl MappingLogic {
    /// An alias or a datastore may have been renamed, but not both at once.
    pub fn is_same_as(&self, earlier: &Self) -> bool {
        let mut pairs = self.inputs.iter().zip(&earlier.inputs);
        self.shape == earlier.shape
            && self.inputs.len() == earlier.inputs.len()
            && pairs.all(|(now, then)| (now.0 == then.0 || now.1 == then.1) && now.2.iter().any(|n| then.2.contains(n)))
    }
}

/// 128-bit FNV-1a, which is the same in every version and on every machine.
fn digest(text: &str) -> String {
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

    fn spelt(&self, bound: &Bound) -> String {
        let names = bound.columns.iter().map(|used| fold(&format!("{:?}.{} ", used.alias, used.column)));
        self.shape(bound) + &names.collect::<String>()
    }

    fn read_logic(&self, read: &Read) -> String {
        let column =
            |(name, column): (&String, &Column)| (fold(name), Column { description: String::new(), ..column.clone() });
        let columns =
            read.datastore.columns.iter().filter(|(name, _)| read.columns.contains(name)).map(column).collect();
        let (description, filters, constraints) = Default::default();
        let bare = Datastore { description, columns, filters, constraints, ..Datastore::clone(&read.datastore) };
        let filters: String = read.filters.iter().map(|filter| self.spelt(filter)).collect();
        format!("{} {} {filters}", read.reference, serde_json::json!(bare))
    }

    fn branch_logic(&self, branch: &Branch) -> String {
        let mut text = branch.operator.word().to_owned();
        text.extend(branch.sources.iter().map(|source| format!("{} {:?};", fold(&source.alias), source.origin)));
        for join in &branch.joins {
            text += &format!("{} {:?} {:?}", join.kind.word(), join.left, join.right);
            text.extend(join.condition.iter().map(|condition| self.spelt(condition)));
        }
        for lookup in &branch.lookups {
            text += &format!("{} {} {}", fold(&lookup.alias), lookup.read, compared(lookup).join(" "));
            text.extend(lookup.inputs().map(|input| self.spelt(input)));
        }
        text.extend(branch.filters.iter().map(|filter| self.spelt(&filter.condition)));
        let mappings = branch.mappings.iter().filter(|mapping| !is_lookup_time(&mapping.column));
        let mappings: BTreeMap<_, _> = mappings.map(|it| (fold(&it.column), self.spelt(&it.value))).collect();
        format!("{text}{mappings:?}")
    }

    /// Of all that decides which rows the interface gives, and what they hold.
    pub fn fingerprint(&self) -> String {
        let mut text: String = self.reads.iter().map(|read| self.read_logic(read)).collect();
        for body in self.steps.iter().chain([&self.body]) {
            text.extend(body.branches.iter().map(|branch| self.branch_logic(branch)));
            text += &body.distinct.to_string();
        }
        if let Some(target) = &self.target {
            let columns = target.datastore.columns.iter().filter(|(name, _)| !is_bookkeeping(name));
            let kept = |column: &Column| (column.data_type.to_string(), column.role, column.level, column.on_change);
            let columns: BTreeMap<_, _> = columns.map(|(name, column)| (fold(name), kept(column))).collect();
            let key = target.key.as_ref().map(|key| &key.columns);
            let load = &target.load;
            text += &serde_json::json!([columns, key, load.strategy, load.grain, load.order, load.missing]).to_string();
        }
        digest(&text)
    }

    /// By the column's name in lower case.
    pub fn mapping_logic(&self) -> BTreeMap<String, MappingLogic> {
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
            match source.map(|index| branch.sources[index].origin).or(lookup.map(|lookup| Origin::Read(lookup.read))) {
                Some(Origin::Step(step)) => self.trace_column(&self.steps[step], column, logic, seen),
                Some(Origin::Read(read)) => {
                    let read = &self.reads[read];
                    let earlier = read.datastore.columns.get(column).into_iter().flat_map(|it| &it.also_named);
                    let names = [column].into_iter().chain(earlier).map(|name| fold(name)).collect();
                    logic.inputs.push((fold(alias), read.reference.to_string(), names));
                }
                None => {}
            }
            // Which row a joined or looked-up value comes from is part of it.
            let joins = branch.joins.iter().filter(|join| source.is_some() && join.right == source.map(Input::Source));
            let finders =
                joins.filter_map(|join| join.condition.as_ref()).chain(lookup.into_iter().flat_map(Lookup::inputs));
            finders.for_each(|finder| self.trace(branch, finder, logic, seen));
        }
    }
}

fn compared(lookup: &Lookup) -> Vec<String> {
    let ends = lookup.range.iter().flat_map(|(_, ends)| ends);
    lookup.matches.iter().map(|(column, _)| column).chain(ends).map(|column| fold(column)).collect()
}
