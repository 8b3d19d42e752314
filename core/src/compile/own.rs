//! The query of a strategy of the project's own, and the columns that DuckDB says it gives.

use crate::compile::compiler::Compiler;
use crate::compile::convert::validity_query;
use crate::compile::field::{Field, stand_in};
use crate::compile::query::print;
use crate::compile::type_cache::{Stop, TypeQuery};
use crate::diagnostic::Diagnostic;
use crate::flow::{OPERATION, OwnChanges, Target};
use crate::project::{Role, fold, same_name};
use crate::query::Fault;
use crate::sql::Name;
use crate::types::DataType;
use crate::words::{did_you_mean, listed};

/// What the query calls `incoming` and `stored`. Whoever runs it defines them.
pub(crate) const INCOMING: Name = Name("#sw incoming");
pub(crate) const STORED: Name = Name("#sw stored");

#[derive(Debug)]
pub(crate) struct OwnQuery {
    pub sql: String,
    /// The target's columns that it gives, in the types that it gives them. Those that tell which run wrote a row are left out.
    pub columns: Vec<Field>,
}

pub(super) fn compile(compiler: &mut Compiler, target: &Target, own: &OwnChanges) -> Option<OwnQuery> {
    for (place, text, data_type) in &own.values {
        if compiler.query(TypeQuery::Value(validity_query(text, data_type)), place).is_some_and(|it| it != "true") {
            compiler
                .out
                .diagnostics
                .push(place.error(format!("`{text}` is no value of this option, which is {data_type}")));
        }
    }
    let (query, reference, declared) = (&own.text.query, &target.reference, &target.datastore.columns);
    let table = |position: usize| {
        if OwnChanges::is_incoming(&query.tables()[position]) { INCOMING } else { STORED }.to_string()
    };
    let printed = print(compiler.flow, own.select.as_ref()?, &table, None);
    let rows = |names: &[String]| {
        stand_in(&Vec::from_iter(names.iter().map(|name| Field::new(name, &declared[name].data_type))))
    };
    let before = format!(
        "SELECT string_agg(column_name || chr(31) || column_type, chr(30)) \
         FROM (DESCRIBE WITH {INCOMING} AS ({}), {STORED} AS ({}) SELECT * FROM (",
        rows(&own.incoming),
        rows(&own.stored)
    );
    let answer = compiler.answer(TypeQuery::Value(format!("{before}{}))", printed.sql)));
    let mut report = |error: Diagnostic| {
        let message = format!("{} (loading `{reference}`)", error.message);
        compiler.out.diagnostics.push(own.text.as_written(Diagnostic { message, ..error }));
    };
    let found = match answer {
        Ok(found) => found,
        Err(Stop::Waiting) => return None,
        Err(Stop::Refused(error)) => {
            report(printed.error(query, &own.text.place, &before, &error));
            return None;
        }
    };
    let found: Vec<(&str, &str)> = found.split('\u{1e}').filter_map(|column| column.split_once('\u{1f}')).collect();
    let type_of = |name: &str| found.iter().find(|(own, _)| same_name(own, name)).map(|(_, it)| DataType::reported(it));
    let mut faults = Vec::new();
    for (name, _) in
        found.iter().filter(|(name, _)| !same_name(name, OPERATION) && !own.stored.iter().any(|it| same_name(it, name)))
    {
        // DuckDB numbers a name that is given again.
        let first = name
            .rsplit_once(['_', ':'])
            .filter(|(first, number)| number.parse::<u32>().is_ok() && type_of(first).is_some());
        faults.push(match first {
            Some((first, _)) => format!("the query gives `{first}` twice"),
            None => {
                format!("the query gives `{name}`, which the target lacks{}", did_you_mean(&fold(name), &own.stored))
            }
        });
    }
    if type_of(OPERATION).is_none() {
        faults.push(format!("the query must give `{OPERATION}`, which is insert, update or delete"));
    }
    let lacking = Vec::from_iter(target.key_columns().iter().filter(|name| type_of(name).is_none()));
    faults.extend((!lacking.is_empty()).then(|| format!("the query must give the key: {}", listed(lacking))));
    let start = query.tokens().first().map_or(0..0, |token| token.range.clone());
    faults.iter().for_each(|fault| report(query.error(&own.text.place, Fault::new(fault, start.clone()))));

    let written = own.stored.iter().filter(|name| !declared[*name].role.is_some_and(Role::is_audit));
    let columns = written.filter_map(|name| Some(Field::new(name, &type_of(name)?))).collect();
    faults.is_empty().then_some(OwnQuery { sql: printed.sql, columns })
}
