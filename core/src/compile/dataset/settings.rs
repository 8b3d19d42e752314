//! The values of `changed_on`, `sequence`, `delete_when` and `date`, in the form in which a load keeps them.

use crate::compile::OnError;
use crate::compile::compiler::Compiler;
use crate::compile::dataset::builder::Builder;
use crate::compile::expression::arithmetic::Want;
use crate::compile::expression::print::{Field, Term};
use crate::flow::{Bound, CHANGED_ON, DELETES, Mapping, Target, is_sequence};
use crate::project::{Period, Strategy};
use crate::sql::Text;
use crate::types::{DataType, Kind};

/// The first day of the period that holds a date or time.
pub(crate) fn period_of(value: &str, period: Period) -> String {
    format!("CAST(date_trunc({}, {value}) AS DATE)", Text(period.word()))
}

/// A time by the project's clock. The hour that the clock repeats is kept in order by giving each pass half of it.
fn local_in_order(time: &str) -> String {
    let (local, offset) = (format!("CAST({time} AS TIMESTAMP)"), |of: &str| format!("date_part('timezone', {of})"));
    let [now, earlier, later] =
        ["", " - INTERVAL 1 HOUR", " + INTERVAL 1 HOUR"].map(|by| offset(&format!("({time}){by}")));
    let halved = format!("{local} - to_microseconds(epoch_us({local}) % 3600000000 // 2)");
    format!(
        "CASE WHEN {later} < {now} THEN {halved} WHEN {earlier} > {now} THEN {halved} + INTERVAL 30 MINUTE ELSE {local} END"
    )
}

/// Widening a column must not change how its values sort among those that are stored.
fn sort_key(value: &str, from: &DataType) -> String {
    let widest = match from.kind() {
        Kind::Integer { .. } | Kind::Decimal { scale: 0, .. } => "HUGEINT".to_owned(),
        Kind::Decimal { scale, .. } => DataType::decimal(38, scale).to_string(),
        Kind::Float => "DOUBLE".to_owned(),
        Kind::Date => "TIMESTAMP".to_owned(),
        _ => from.stored().to_string(),
    };
    format!("create_sort_key(CAST({value} AS {widest}), 'ASC NULLS FIRST')")
}

impl Builder<'_, '_> {
    /// Any other mapping's value stays as it is. `None` if it has a type that its setting can't use.
    pub(crate) fn as_setting(
        &mut self,
        target: &Target,
        mapping: &Mapping,
        term: Term,
        from: DataType,
    ) -> Option<(Term, DataType)> {
        let is_date = target.load.strategy == Strategy::Aggregate && target.period_column() == Some(&mapping.column);
        let typed = |sql: String, name: &str| Some((Term::new(sql), DataType::reported(name)));
        let wanted = match mapping.column.as_str() {
            CHANGED_ON if from.kind() == Kind::TimestampWithZone => {
                return typed(local_in_order(&term.sql), "TIMESTAMP");
            }
            CHANGED_ON if !from.kind().is_time() && !from.is_text() => "a date or a time",
            DELETES if from.kind() != Kind::Boolean => "true or false",
            column if is_sequence(column) => return typed(sort_key(&term.sql, &from), "BLOB"),
            _ if is_date && from.kind().is_time() && self.compiler.mode == OnError::Direct => {
                return typed(period_of(&term.sql, target.load.grain.unwrap_or_default()), "DATE");
            }
            _ if is_date && from.kind().is_time() => {
                // Without a cast, so that a window function can name the period as users write it.
                let period =
                    format!("date_trunc({}, {})", Text(target.load.grain.unwrap_or_default().word()), term.sql);
                return typed(period, if from.kind() == Kind::TimestampWithZone { "TIMESTAMPTZ" } else { "TIMESTAMP" });
            }
            _ if is_date => "a date or a time",
            _ => return Some((term, from)),
        };
        let error = mapping.value.place.error(format!("this must give {wanted}, and gives {from}"));
        self.compiler.out.diagnostics.push(error);
        None
    }
}

impl Compiler<'_> {
    /// An aggregate's `date` over the columns of its detail. What is wrong with it is reported with the aggregate.
    fn own_date(&mut self, date: &Bound, fields: &[Field]) -> Option<String> {
        let reported = self.out.diagnostics.len();
        let value = self.value(date, fields, None, Want::AsWritten);
        self.out.diagnostics.truncate(reported);
        value.filter(|(_, data_type)| data_type.kind().is_time()).map(|(value, _)| format!("({})", value.term.sql))
    }

    pub(crate) fn dates(&mut self, target: &Target) {
        let own = target.expiry.as_ref().and_then(|expiry| expiry.date.as_ref());
        self.out.own_date = own.and_then(|date| self.own_date(date, &Field::all_of(&target.datastore)));
        self.out.detail_date = target
            .detail
            .as_ref()
            .and_then(|detail| self.own_date(detail.date.as_ref()?, &Field::all_of(&detail.datastore)));
    }
}
