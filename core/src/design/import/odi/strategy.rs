//! The strategy, key and roles for an IKM with its options.

use std::collections::HashSet;

use super::catalogue::Table;
use super::export::truth;
use super::graph::{Mapping, Module, Output, TargetColumn};
use super::report::Entry;
use super::{modules, text};
use crate::api::ImportOutcome;
use crate::design::import::oracle::sequence;
use crate::project::{
    Datastore, Filtered, Load, Missing, OnChange, OptionKind, OptionValue, OwnStrategy, Role, RowLimit, Rule, Strategy,
    StrategyOption, find, fold, same_name,
};
use crate::types::DataType;
use crate::words::listed;

const CLOCKS: [&str; 7] =
    ["SYSDATE", "SYSTIMESTAMP", "CURRENT_DATE", "CURRENT_TIMESTAMP", "LOCALTIMESTAMP", "GETDATE", "NOW"];
/// An option with one of these in its name empties the target first.
const EMPTYING: [&str; 4] = ["TRUNCATE", "DELETE_ALL", "DROP_TARG", "OVERWRITE"];
/// An option with one of these in its name is followed, or changes no row.
const UNDERSTOOD: &str = "INSERT UPDATE FLOW_CONTROL STATIC_CONTROL RECYCLE COMMIT CREATE_TARG TEMPORARY TEMP_OBJ ANALYZE HINT \
    TABLE_OPTIONS DETECTION COMPATIBLE VALIDATE SYNC_JRN DROP_ERROR DROP_CHECK HEADER STATS";

/// Strategies that the import adds to the project, since only a dimension gives keys by itself.
pub const NUMBERED_MERGE: &str = "numbered_merge";
pub const NUMBERED_APPEND: &str = "numbered_append";
const NUMBER: &str = "number";

pub fn own(name: &str) -> OwnStrategy {
    let last = "(SELECT coalesce(max({{number}}), 0) FROM stored)";
    let (description, changes) = match name {
        NUMBERED_MERGE => (
            "Merges by the load key, and gives each new row the next number.",
            format!(
                "SELECT i.*, 'insert' AS _op,\n  {last} + row_number() OVER (ORDER BY {{{{i.key}}}}) AS {{{{number}}}}\n\
                FROM incoming i ANTI JOIN stored USING ({{{{key}}}})\n\
                UNION ALL BY NAME\n\
                SELECT i.*, 'update' AS _op, {{{{s.number}}}}\nFROM incoming i JOIN stored s USING ({{{{key}}}})\n"
            ),
        ),
        _ => (
            "Adds every row, with numbers that go on from the largest that is stored.",
            format!("SELECT * REPLACE ({{{{number}}}} + {last} AS {{{{number}}}}), 'insert' AS _op\nFROM incoming\n"),
        ),
    };
    let option = StrategyOption {
        kind: OptionKind::Column,
        default: None,
        description: "The column that gets the number.".to_owned(),
    };
    OwnStrategy { description: description.to_owned(), options: [(NUMBER.to_owned(), option)].into(), changes }
}

/// How a target is loaded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Loading {
    pub load: Load,
    roles: Vec<(String, Role)>,
    on_change: Vec<(String, OnChange)>,
    /// The column that a sequence feeds.
    number: Option<String>,
    /// The flow numbers its rows in that column.
    pub is_counted: bool,
    /// Columns that ODI maps, and that get no mapping here.
    unmapped: Vec<String>,
    /// Columns that the mapping checks for NULL.
    required: Vec<String>,
    /// ODI has no key for it, and it goes by that of its first source.
    is_key_inferred: bool,
}

impl Loading {
    pub fn maps(&self, column: &str) -> bool {
        let is_filled = self.roles.iter().any(|(name, role)| same_name(name, column) && role.is_filled());
        !is_filled && !self.unmapped.iter().chain(&self.number).any(|it| same_name(it, column))
    }

    pub fn counter(&self) -> Option<&String> {
        self.number.as_ref().filter(|_| self.is_counted)
    }

    /// Gives the target its roles, and their columns the types that those need.
    pub fn equip(&self, datastore: &mut Datastore) {
        let number = self.number.iter().map(|name| (name, Role::SurrogateKey, false));
        for (name, role, is_given) in number.chain(self.roles.iter().map(|(name, role)| (name, *role, true))) {
            let Some(name) = find(&datastore.columns, name).map(|(name, _)| name.clone()) else { continue };
            let needed = match role {
                Role::NaturalKey => None,
                Role::SurrogateKey => Some("BIGINT"),
                Role::Current => Some("BOOLEAN"),
                _ => Some("TIMESTAMP"),
            };
            let column = &mut datastore.columns[&name];
            column.role = if is_given { Some(role) } else { column.role };
            if let Some(needed) = needed
                .filter(|_| role.wants(&column.data_type).is_some() && (is_given || datastore.untyped.contains(&name)))
            {
                column.data_type = DataType::reported(needed);
                datastore.untyped.retain(|it| *it != name);
            }
        }
        for (name, column) in &mut datastore.columns {
            column.required |= self.required.iter().any(|it| same_name(it, name));
        }
        for (name, on_change) in &self.on_change {
            datastore
                .columns
                .iter_mut()
                .filter(|(own, _)| same_name(own, name))
                .for_each(|(_, it)| it.on_change = *on_change);
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Append,
    Merge,
    History,
}

fn mode_named(name: &str) -> Option<Mode> {
    let name = text::code(name);
    let has = |words: &[&str]| words.iter().any(|it| name.contains(it));
    match () {
        () if has(&["DELET", "PIVOT"]) => None,
        () if has(&["SLOWLY", "SCD"]) => Some(Mode::History),
        () if has(&["INCREMENTAL", "MERGE", "UPSERT"]) => Some(Mode::Merge),
        () if has(&["APPEND", "INSERT"]) && !has(&["UPDATE"]) => Some(Mode::Append),
        () => None,
    }
}

pub fn empties_target(option: &str) -> bool {
    EMPTYING.iter().any(|it| option.contains(it)) && !["TEMP", "WORK", "STAG"].iter().any(|it| option.contains(it))
}

/// Whether an option with one of these in its name is on. `Err` has the name of one that is neither on nor off.
fn option(module: &Module, is_it: impl Fn(&str) -> bool) -> Result<Option<bool>, String> {
    let defaults = module.defaults.iter().filter(|(name, _)| !module.options.contains_key(*name));
    let mut found = None;
    for (name, value) in module.options.iter().chain(defaults).filter(|(name, value)| is_it(name) && !value.is_empty())
    {
        found = Some(found.unwrap_or(false) || truth(value).ok_or_else(|| name.clone())?);
    }
    Ok(found)
}

/// The first column that a sequence feeds.
pub fn numbered<'a>(mapping: &Mapping, output: &'a Output) -> Option<&'a TargetColumn> {
    output.columns.iter().find(|it| sequence(&mapping.traced(output.input, &it.sql).text).is_some())
}

pub struct Choice<'a> {
    pub mapping: &'a Mapping,
    pub output: &'a Output,
    pub table: &'a Table<'a>,
    pub datastore: &'a Datastore,
    /// The source that the others are joined to: its alias, its name and its primary key.
    pub driver: Option<(&'a str, &'a str, Vec<&'a str>)>,
    /// It holds the keys of dimensions, and nothing holds its own.
    pub is_fact: bool,
    pub entry: &'a mut Entry,
}

impl Choice<'_> {
    /// Without a strategy, which fails `check`, if the module's work can't be told.
    pub fn loading(mut self) -> Loading {
        self.choose().unwrap_or_else(|why| {
            let text = format!("It has no strategy yet, since {why}.");
            self.entry.note(ImportOutcome::Unfinished, text, &self.output.module.name);
            Loading::default()
        })
    }

    fn mode(&mut self) -> Result<Mode, String> {
        let Module { name, integration_type, options, .. } = &self.output.module;
        if options.contains_key("") {
            return Err("it turns on an option of a module that the export lacks".to_owned());
        }
        let is_understood = |name: &str| UNDERSTOOD.split_whitespace().chain(EMPTYING).any(|it| name.contains(it));
        let ignored: Vec<&String> = options
            .iter()
            .filter(|(name, it)| !is_understood(name) && truth(it) != Some(false))
            .map(|it| it.0)
            .collect();
        if let Some(name) = ignored.iter().find(|it| it.contains("DELET")) {
            return Err(format!("its option {name} may delete rows"));
        }
        if !ignored.is_empty() {
            self.entry.assume(format!("These options of its IKM are taken to change no row: {}.", listed(ignored)));
        }
        if name.is_empty() {
            self.entry.assume("It names no IKM, so it goes by its integration type, or else appends.");
            return Ok(mode_named(integration_type).unwrap_or(Mode::Append));
        }
        let mode = mode_named(name).ok_or("the name of its IKM doesn't tell what that does")?;
        if modules::is_customised(name) {
            self.entry.assume(format!("`{name}` may be customised. It is taken to do just what its name says."));
        }
        Ok(mode)
    }

    fn choose(&mut self) -> Result<Loading, String> {
        let (mut mode, output) = (self.mode()?, self.output);
        let is_on = |is_it: &dyn Fn(&str) -> bool| {
            option(&output.module, is_it).map_err(|name| format!("its option {name} is computed"))
        };
        let empties = is_on(&empties_target)? == Some(true);
        if is_on(&|name| name == "INSERT")? == Some(false) {
            return Err("its IKM is set to insert no rows".to_owned());
        }
        let is_keyed = mode != Mode::Append;
        let is_insert_only = is_on(&|name| name == "UPDATE")? == Some(false);
        if mode == Mode::Merge && (empties || is_insert_only) {
            mode = Mode::Append;
        }
        let mut loading =
            Loading { number: numbered(self.mapping, output).map(|it| it.name.clone()), ..Loading::default() };
        let key = self.key(loading.number.as_deref());
        let strategy = match (mode, loading.number.clone()) {
            (Mode::History, _) => self.history(&mut loading)?,
            (Mode::Merge, _) if key.is_empty() => return Err("the export has no update key for it".to_owned()),
            (_, Some(number)) => {
                self.numbering(&mut loading, (&number, key), mode, (empties, is_keyed && is_insert_only))
            }
            (Mode::Append, None) if empties => Strategy::Replace,
            (Mode::Append, None) if !is_keyed => self.plain_append(),
            (Mode::Append, None) if key.is_empty() => return Err("the export has no update key for it".to_owned()),
            (_, None) => {
                self.set_key(&mut loading, key, false);
                if mode == Mode::Merge { Strategy::Merge } else { Strategy::Append }
            }
        };
        self.columns(&mut loading, strategy, mode);
        let load = &mut loading.load;
        (load.strategy, load.allow_empty) = (Some(strategy), empties.into());
        if strategy.takes("missing") && empties {
            load.missing = Missing::Delete.into();
        } else if strategy.takes("filtered") {
            load.filtered = Filtered::Keep.into();
        }
        self.flow_control(&mut loading, is_on(&|name| name == "FLOW_CONTROL") == Ok(Some(true)));
        Ok(loading)
    }

    fn flow_control(&mut self, loading: &mut Loading, is_on: bool) {
        if !is_on {
            if self
                .datastore
                .active_constraints()
                .any(|(_, it)| it.on_load && matches!(it.rule, Rule::Check(_) | Rule::Reference { .. }))
            {
                self.entry.assume("ODI doesn't check its flow. Here a row that breaks a condition or a reference of the target fails the load.");
            }
            return;
        }
        let checked = self.output.columns.iter().filter(|it| it.is_required && loading.maps(&it.name));
        loading.required = checked.map(|it| it.name.clone()).collect();
        // Were the key not unique after all, rows that ODI loads would pass as rejects.
        if loading.is_key_inferred && self.mapping.join_conditions().next().is_some() {
            self.entry.assume("The export doesn't tell that its key is unique, so a reject fails the load.");
        } else {
            loading.load.max_rejects = self.output.max_errors.unwrap_or(RowLimit::Unlimited).into();
        }
    }

    fn plain_append(&mut self) -> Strategy {
        self.entry.assume(match self.datastore.load_key().is_empty() {
            true => "Its target has no key and isn't emptied, so each run adds all rows again, as in ODI. A file's rows are added once.",
            false => "It passes over a row whose key is stored already, which ODI would refuse or store again.",
        });
        Strategy::Append
    }

    /// The update key, or else a declared one, that no sequence feeds.
    fn key(&self, number: Option<&str>) -> Vec<String> {
        let is_natural = |name: &String| !number.is_some_and(|it| same_name(it, name));
        let is_mapped =
            |name: &String| is_natural(name) && self.output.columns.iter().any(|it| same_name(&it.name, name));
        let own: Vec<String> = self.datastore.load_key().into_iter().map(str::to_owned).collect();
        let alternate = self.datastore.active_constraints().filter(|(_, it)| matches!(it.rule, Rule::AlternateKey(_)));
        let declared = [own].into_iter().chain(alternate.map(|(_, it)| it.rule.columns().to_vec()));
        let mut all =
            [self.output.key.iter().filter(|it| is_natural(it)).cloned().collect()].into_iter().chain(declared);
        all.find(|key: &Vec<String>| !key.is_empty() && key.iter().all(is_mapped)).unwrap_or_default()
    }

    fn set_key(&self, loading: &mut Loading, key: Vec<String>, needs_roles: bool) {
        let folded = |names: Vec<&str>| names.into_iter().map(fold).collect::<HashSet<_>>();
        if needs_roles || folded(self.datastore.primary_key()) != folded(key.iter().map(String::as_str).collect()) {
            loading.roles.extend(key.into_iter().map(|name| (name, Role::NaturalKey)));
        }
    }

    fn is_clock(&self, column: &TargetColumn) -> bool {
        let text = &self.mapping.traced(self.output.input, &column.sql).text;
        CLOCKS.contains(&text.trim().trim_end_matches("()").to_uppercase().as_str())
    }

    /// The columns that copy the key of the first source, by its declaration or else by its name.
    fn source_key(&self) -> Option<Vec<String>> {
        let (alias, table, key) = self.driver.as_ref()?;
        let traced = |it: &TargetColumn| self.mapping.traced(self.output.input, &it.sql).text.clone();
        // Rows that are dated by their run are meant to pile up.
        let is_dated =
            |text: String| text.contains(['#', ':']) || CLOCKS[..5].iter().any(|it| text.to_uppercase().contains(it));
        if self
            .output
            .columns
            .iter()
            .any(|it| !self.is_clock(it) && sequence(&traced(it)).is_none() && is_dated(traced(it)))
        {
            return None;
        }
        // A join on that key gives a row for each of its details.
        let conditions = self.mapping.join_conditions().flat_map(|it| text::columns(&it.text));
        let joined: Vec<String> =
            conditions.filter(|(owner, _)| same_name(owner, alias)).map(|(_, name)| name).collect();
        let copy_of = |is_it: &dyn Fn(&str) -> bool| {
            let is_copy = |it: &&TargetColumn| {
                text::column(&traced(it)).is_some_and(|(owner, name)| same_name(&owner, alias) && is_it(&name))
            };
            self.output.columns.iter().find(is_copy).map(|it| it.name.clone())
        };
        if !key.is_empty() {
            if key.iter().all(|part| joined.iter().any(|it| same_name(it, part))) {
                return None;
            }
            return key.iter().map(|part| copy_of(&|name| same_name(name, part))).collect();
        }
        let bare = |name: &str| text::code(name).replace('_', "");
        let names = ["ID".to_owned(), format!("{}ID", bare(table)), format!("{}ID", bare(table).trim_end_matches('S'))];
        copy_of(&|name| names.contains(&bare(name)) && !joined.iter().any(|it| same_name(it, name)))
            .map(|name| vec![name])
    }

    fn numbering(
        &mut self,
        loading: &mut Loading,
        (number, mut key): (&str, Vec<String>),
        mode: Mode,
        (empties, is_insert_only): (bool, bool),
    ) -> Strategy {
        if key.is_empty() && !empties {
            key = self.source_key().unwrap_or_default();
            loading.is_key_inferred = !key.is_empty();
        }
        let primary = self.datastore.primary_key();
        let is_dimension = !self.is_fact && (primary.is_empty() || primary.iter().any(|it| same_name(it, number)));
        let mut own = |loading: &mut Loading, name: &str| {
            loading.load.own = Some(name.to_owned());
            loading.load.options.insert(NUMBER.to_owned(), OptionValue::One(number.to_owned()));
            self.entry.assume(format!(
                "The strategy `{name}`, which the import adds, numbers `{number}` in place of the sequence."
            ));
            Strategy::Own
        };
        if empties && (key.is_empty() || !is_dimension) {
            loading.is_counted = true;
            self.entry.assume(format!("Each run numbers `{number}` from 1, in place of the sequence."));
            return Strategy::Replace;
        }
        if key.is_empty() {
            loading.is_counted = true;
            let strategy = own(loading, NUMBERED_APPEND);
            self.set_key(loading, vec![number.to_owned()], false);
            return strategy;
        }
        let strategy = if is_dimension { Strategy::Dimension } else { own(loading, NUMBERED_MERGE) };
        if is_dimension {
            loading.roles.push((number.to_owned(), Role::SurrogateKey));
            self.entry.assume(format!(
                "`{number}` is a surrogate key, in place of the sequence. The table gets the default rows 0 and -99."
            ));
        }
        if mode == Mode::Append && !empties {
            let otherwise = if is_insert_only { "leave it as it is" } else { "add it again" };
            let key = listed(&key);
            self.entry.assume(format!(
                "A row is known by {key}. One that comes again is updated, where ODI would {otherwise}."
            ));
        }
        self.set_key(loading, key, true);
        strategy
    }

    fn history(&mut self, loading: &mut Loading) -> Result<Strategy, String> {
        for column in self.table.columns.values() {
            let role = match column.row.map_or("", |it| it.get("ScdColType").trim()) {
                "" | "OC" => continue,
                "IR" => {
                    loading.on_change.push((column.name.clone(), OnChange::AddRow));
                    continue;
                }
                "SK" => Role::SurrogateKey,
                "NK" => Role::NaturalKey,
                "CR" => Role::Current,
                "ST" => Role::ValidFrom,
                "ED" => Role::ValidTo,
                other => return Err(format!("`{}` has the unknown SCD behaviour {other}", column.name)),
            };
            loading.roles.push((column.name.clone(), role));
        }
        let has = |loading: &Loading, role: Role| {
            loading.roles.iter().any(|it| it.1 == role) || self.datastore.with_role(role).is_some()
        };
        if !has(loading, Role::NaturalKey) {
            return Err("the export doesn't give the SCD behaviour of its target's columns".to_owned());
        }
        if let Some(number) = loading.number.clone().filter(|_| !has(loading, Role::SurrogateKey)) {
            loading.roles.push((number, Role::SurrogateKey));
        }
        loading.unmapped.extend(
            self.datastore.columns.iter().filter(|(_, it)| it.role.is_some_and(Role::is_filled)).map(|it| it.0.clone()),
        );
        self.entry.assume(
            "The load fills the surrogate key, the dates and the current flag, which is a BOOLEAN. A first version starts \
            in 1900 and the open one ends in 9999, and the table gets the default rows 0 and -99.",
        );
        Ok(Strategy::Dimension)
    }

    /// What ODI's flags for insert and update come to.
    fn columns(&mut self, loading: &mut Loading, strategy: Strategy, mode: Mode) {
        let compares = matches!(strategy, Strategy::Merge | Strategy::Dimension)
            || loading.load.own.as_deref() == Some(NUMBERED_MERGE);
        for column in &self.output.columns {
            let name = column.name.clone();
            let has_role = loading.roles.iter().any(|(it, _)| same_name(it, &name))
                || loading.on_change.iter().any(|(it, _)| same_name(it, &name));
            if has_role || !loading.maps(&name) || self.datastore.load_key().iter().any(|it| same_name(it, &name)) {
                continue;
            }
            // A time that differs in each run would make every row a changed one.
            let role = if column.is_updated && mode != Mode::Append { Role::UpdatedAt } else { Role::InsertedAt };
            let is_time = find(&self.datastore.columns, &name)
                .is_some_and(|(own, it)| it.data_type.kind().is_time() || self.datastore.untyped.contains(own));
            if compares && is_time && self.is_clock(column) && loading.roles.iter().all(|it| it.1 != role) {
                loading.roles.push((name, role));
            } else if !column.is_inserted && (mode == Mode::Append || !column.is_updated) {
                loading.unmapped.push(name);
            } else if !column.is_inserted {
                self.entry.assume(format!("`{name}` is written to a new row too, where ODI only updates it."));
            } else if !column.is_updated && compares && strategy.honours(OnChange::Keep) {
                self.entry.assume("A column that ODI only inserts keeps its first value that isn't NULL.");
                loading.on_change.push((name, OnChange::Keep));
            } else if !column.is_updated && compares {
                self.entry.assume(format!("`{name}` is updated too, where ODI only inserts it."));
            }
        }
    }
}
