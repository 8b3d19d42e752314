//! Variables and user functions, and the translation of an expression that may name them.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use super::export::{Export, Row};
use super::graph::Sql;
use super::report::{Entry, Failure};
use super::secrets;
use crate::design::import::oracle::{self, Scope, Type, UserFunction};
use crate::expr::Functions;
use crate::project::{Object, Settings, Variable, find, fold, same_name, unique_name};
use crate::types::DataType;

/// An expression in Starwright's terms.
#[derive(Clone)]
pub struct Value {
    pub text: String,
    pub value_type: Type,
    pub may_be_empty: bool,
}

/// A column that ODI's expressions can name.
#[derive(Clone)]
pub struct Field {
    pub within: String,
    pub owner: String,
    pub name: String,
    pub value: Result<Value, Failure>,
}

/// The one that a name of up to three parts stands for.
pub fn field<'a>(fields: &'a [Field], parts: &[String]) -> Result<&'a Field, String> {
    let is_named = |field: &&Field, count: usize| {
        let own = [&field.name, &field.owner, &field.within].into_iter().take(count);
        own.zip(parts.iter().rev()).all(|(own, part)| same_name(own, part))
    };
    let mut found: Vec<&Field> = fields.iter().filter(|it| is_named(it, 2)).collect();
    if found.len() > 1 {
        found.retain(|it| is_named(it, 3));
    }
    match found[..] {
        [field] => Ok(field),
        [] => Err(format!("no source has the column {}", parts.join("."))),
        _ => Err(format!("several sources have the column {}", parts.join("."))),
    }
}

#[derive(Default)]
pub struct Definitions {
    /// By `project.name` and by `name`, in lower case: its name here.
    names: HashMap<String, String>,
    variables: indexmap::IndexMap<String, Variable>,
    /// By name in lower case: that name, the parameters and the body.
    user_functions: HashMap<String, (String, Vec<String>, String)>,
    pub functions: Functions,
}

struct InSight<'a> {
    names: &'a HashMap<String, String>,
    variables: &'a indexmap::IndexMap<String, Variable>,
    user_functions: &'a HashMap<String, (String, Vec<String>, String)>,
    fields: &'a [Field],
    /// That of a column which was named, and is not translated itself.
    failure: RefCell<Option<Failure>>,
}

impl Scope for InSight<'_> {
    fn column(&self, parts: &[String]) -> Result<oracle::Column, String> {
        match field(self.fields, parts)?.value.clone() {
            Ok(Value { text, value_type, may_be_empty }) => Ok(oracle::Column { text, value_type, may_be_empty }),
            Err(failure) => Err(self.failure.borrow_mut().insert(failure).reason.clone()),
        }
    }

    fn variable(&self, name: &str) -> Option<oracle::Variable> {
        // One that an earlier import brought is known by its own name.
        let own = self.names.get(&fold(name)).map(String::as_str).or(name.rsplit('.').next())?;
        let (name, Variable { data_type, default, .. }) = find(self.variables, own)?;
        Some(oracle::Variable { name: name.clone(), data_type: data_type.clone(), default: default.clone() })
    }

    fn function(&self, name: &str) -> Option<UserFunction> {
        let (name, parameters, body) = self.user_functions.get(&fold(name))?.clone();
        Some(UserFunction { name, parameters, body })
    }
}

impl Definitions {
    /// Adds the variables to `settings`.
    pub fn new(export: &Export, settings: &mut Settings, replaces: bool, entries: &mut Vec<Entry>) -> Self {
        let mut definitions = Self { functions: settings.functions.clone(), ..Self::default() };
        let (mut taken, assigned) = (HashSet::new(), assigned(export));
        for (origin, row) in export.latest("SnpVar", "VarName") {
            let (mut entry, own) = (Entry::new("variable", &origin), row.get("VarName"));
            let name = unique_name(&identifier(own), |name| taken.contains(&fold(name)));
            taken.insert(fold(&name));
            entry.renamed(own, &name);
            entry.became(&Object::Settings);
            let variable = variable(export, row, assigned.get(&fold(own)).map_or(&[], Vec::as_slice), &mut entry);
            match find(&settings.variables, &name).map(|(name, it)| (name.clone(), *it == variable)) {
                Some((_, false)) if !replaces => entry.keep(),
                known => drop(settings.variables.insert(known.map_or(name.clone(), |it| it.0), variable)),
            }
            let project = export.name(row, "IProject", "SnpProject", "ProjectCode").unwrap_or("GLOBAL");
            definitions.names.insert(fold(&format!("{project}.{own}")), name.clone());
            definitions.names.entry(fold(own)).or_insert(name);
            entries.push(entry);
        }
        definitions.variables = settings.variables.clone();
        for (_, row) in export.latest("SnpUfunc", "UfuncName") {
            let (name, parameters) = signature(export, row);
            let body = implementation(export, row).filter(|body| !secrets::is_in_expression(body, &name));
            definitions.user_functions.extend(body.map(|body| (fold(&name), (name, parameters, body.to_owned()))));
        }
        definitions
    }

    /// `column` is the one that it is for, if any.
    pub fn translate(
        &mut self,
        sql: &Sql,
        (wanted, column): (Type, &str),
        fields: &[Field],
        entry: &mut Entry,
    ) -> Result<Value, Failure> {
        if secrets::is_in_expression(&sql.text, column) {
            return Err(Failure {
                reason: "it may spell out a password or a key".to_owned(),
                original: secrets::WITHHELD.to_owned(),
            });
        }
        let Self { names, variables, user_functions, functions } = self;
        let scope = InSight { names, variables, user_functions, fields, failure: RefCell::new(None) };
        match oracle::translate(if sql.is_empty() { "NULL" } else { &sql.text }, wanted, &scope, functions) {
            Ok(translated) => {
                translated.assumptions.into_iter().for_each(|text| entry.assume(text));
                Ok(Value { text: translated.text, value_type: translated.value_type, may_be_empty: false })
            }
            Err(_) if secrets::is_suspect(&sql.original) => Err(Failure::new("it can't be read here", &sql.original)),
            Err(refusal) => Err(scope.failure.take().unwrap_or_else(|| Failure::new(refusal.reason, &sql.original))),
        }
    }

    /// Gives each user function its entry, and adds those that nothing has called.
    pub fn finish(mut self, export: &Export, entries: &mut Vec<Entry>) -> Functions {
        for (origin, row) in export.latest("SnpUfunc", "UfuncName") {
            let (mut entry, (name, _)) = (Entry::new("user function", &origin), signature(export, row));
            let Self { names, variables, user_functions, functions } = &mut self;
            let scope = InSight { names, variables, user_functions, fields: &[], failure: RefCell::new(None) };
            match scope.function(&name) {
                None => entry.leave_out("It has no implementation for Oracle, or one that may spell out a secret.", ""),
                Some(_) if find(functions, &name).is_some() => entry.became(&Object::Settings),
                Some(function) => match oracle::define(&function, &scope, functions) {
                    Ok(defined) => {
                        entry.became(&Object::Settings);
                        entry.renamed(&name, &defined.text);
                        defined.assumptions.into_iter().for_each(|text| entry.assume(text));
                    }
                    Err(_) if secrets::is_suspect(&function.body) => {
                        entry.leave_out("It is not translated.", &function.body)
                    }
                    Err(refusal) => {
                        entry.leave_out(format!("It is not translated: {}.", refusal.reason), &function.body)
                    }
                },
            }
            entries.push(entry);
        }
        self.functions
    }
}

fn identifier(name: &str) -> String {
    let plain = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    if plain.starts_with(|c: char| c.is_ascii_alphabetic()) { plain } else { format!("v{plain}") }
}

/// By a variable's name in lower case, each value that a step or a schedule gives it. One that is computed is empty.
fn assigned(export: &Export) -> HashMap<String, Vec<&str>> {
    let mut all = HashMap::<String, Vec<&str>>::new();
    for step in export.all("SnpStep").iter().filter(|it| it.get("StepType") == "VS") {
        let value =
            if step.number("VarIncr").is_some_and(|it| it != 0) { "" } else { export.text(step, "ITxtVarValue") };
        all.entry(fold(export.name(step, "IVar", "SnpVar", "VarName").unwrap_or_default())).or_default().push(value);
    }
    for row in ["SnpLpVar", "SnpLpStepVar", "SnpVarPlanAgent"].into_iter().flat_map(|class| export.all(class)) {
        let (name, value) =
            (row.get("VarName").rsplit('.').next(), row.any(&["VarValue", "VarV", "VarN", "VarD", "VarLongValue"]));
        if !value.is_empty() {
            all.entry(fold(name.unwrap_or_default())).or_default().push(value);
        }
    }
    all
}

/// One whose value varies in ODI has no default, so that no run takes a stale one.
fn variable(export: &Export, row: &Row, assigned: &[&str], entry: &mut Entry) -> Variable {
    // Each type has a field for its default, and the other fields keep what they once held.
    let written = match row.get("VarDatatype") {
        "N" if !row.has("DefN") && row.get("DefV").parse::<f64>().is_ok() => row.get("DefV"),
        "N" => row.get("DefN"),
        "D" => row.any(&["DefDate", "DefV"]),
        _ => row.get("DefV"),
    };
    let written = Some(written).filter(|it| !it.is_empty());
    let mut default = written.unwrap_or_else(|| export.text(row, "ITxtVarValTxt"));
    let query = export.text(row, "ITxtVarIn");
    if let Some(first) = assigned.first().filter(|_| default.is_empty()) {
        default = first;
    }
    let data_type = match row.get("VarDatatype") {
        "N" if default.contains('.') => DataType::decimal(38, 10),
        "N" => DataType::reported("BIGINT"),
        "D" => DataType::reported("TIMESTAMP"),
        _ => DataType::text(),
    };
    // A number that is named a key is a row's.
    let is_key =
        data_type.is_text() && row.get("VarName").to_uppercase().contains("KEY") && default.parse::<i64>().is_err();
    let is_secret = (is_key && !default.is_empty())
        || secrets::is_suspect(row.get("VarName"))
        || secrets::is_suspect(default)
        || row.is("IndSecure");
    let (why, original) = match () {
        () if is_secret => ("Its value may be a secret", ""),
        () if !query.is_empty() => ("ODI refreshes it by a query", query),
        () if assigned.iter().any(|it| *it != default) => ("Packages or load plans give it other values", ""),
        () if default.contains("<%") || default.contains("<?") || default.starts_with('#') => {
            ("ODI computes its value", default)
        }
        () => ("", ""),
    };
    if !why.is_empty() {
        let text = format!("{why}, so it has no default here, and a run must be given its value.");
        entry.note(crate::api::ImportOutcome::Assumed, text, original);
    }
    let default = (why.is_empty() && !default.is_empty()).then(|| default.to_owned());
    Variable { data_type, default, description: secrets::description(export.text(row, "ITxtVar")) }
}

/// From a syntax such as `NET($(gross)n, $(rate))`: the name that calls use, and the parameters.
fn signature(export: &Export, row: &Row) -> (String, Vec<String>) {
    let long = ["ITxtSyntax", "ITxtDef"].into_iter().map(|field| export.text(row, field)).find(|it| !it.is_empty());
    let syntax = long.unwrap_or_else(|| row.any(&["UfuncSyntax", "Syntax", "UfuncName"]));
    let parameters = syntax.split("$(").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0.to_owned()));
    (syntax.split('(').next().unwrap_or_default().trim().to_owned(), parameters.collect())
}

/// The one for Oracle, or else the only one.
fn implementation<'a>(export: &'a Export, function: &Row) -> Option<&'a str> {
    let all = export.parts(function, "SnpUfuncImpl", "IUfunc");
    let is_for_oracle = |it: &&&Row| {
        export.parts(it, "SnpUfuncTechno", "IUfuncImpl").iter().any(|it| it.get("TechIntName") == "ORACLE")
    };
    let chosen = all.iter().find(is_for_oracle).or(all.first().filter(|_| all.len() == 1))?;
    Some(export.text(chosen, "ITxtImpl"))
}
