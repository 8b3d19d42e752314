//! A file's notation goes with its text: `nullif(s.amount, '?')` spells a number as the file does.

use sqlparser::ast::{BinaryOperator as Op, Expr, Value};

use crate::compile::Notation;
use crate::compile::compiler::CompiledRead;
use crate::compile::read::ResolvedSource;
use crate::expr::{Slot, called, each_child};
use crate::flow::{Bound, Branch, ColumnUse, Flow, Origin, Read};
use crate::project::Location;
use crate::types::DataType;

/// The value of each is its first argument, or a part of that.
const OF_FIRST: &str = "any_value arg_max arg_min first first_value lag last last_value lead left lower ltrim max min \
    nullif regexp_extract right rtrim split_part substr substring trim try upper";
const OF_ANY: &str = "coalesce greatest ifnull least";
const REPLACING: &str = "regexp_replace replace translate";

/// For each used column that is text from a file with a notation of its own, that notation. The file that put a
/// retried row in doubt may have gone, so for those only a declared mark settles `1.200`.
pub(crate) fn of_columns(read: &Read, source: &ResolvedSource, is_retry: bool) -> Vec<Option<Notation>> {
    let files = source.notations();
    let one = |(position, (_, data_type)): (usize, (&str, &DataType))| {
        let is_in_doubt = (is_retry && read.datastore.csv.decimal.is_none())
            || files.iter().any(|notations| notations.get(position).is_some_and(|it| it.is_in_doubt));
        let notation = Notation { is_in_doubt, ..Notation::declared(&read.datastore.csv) };
        let is_special = is_in_doubt || notation.decimal.is_some() || !notation.dates.is_empty();
        (is_special && data_type.is_text() && matches!(read.location, Location::Files(_))).then_some(notation)
    };
    read.typed_columns().enumerate().map(one).collect()
}

#[derive(Clone, Copy)]
pub(crate) struct Notations<'a> {
    pub flow: &'a Flow,
    pub reads: &'a [CompiledRead],
}

impl Notations<'_> {
    /// Of the value of `expr`, which is a part of `bound`.
    pub fn of(self, bound: &Bound, expr: &Expr) -> Option<Notation> {
        self.reads.iter().flat_map(|read| &read.text_notations).flatten().next()?;
        self.of_part(bound, expr)
    }

    fn of_part(self, bound: &Bound, expr: &Expr) -> Option<Notation> {
        if let Some(Slot::Column(index)) = Slot::of(expr) {
            return self.of_column(bound, bound.columns.get(index)?);
        }
        let mut children = Vec::new();
        let _: Result<(), ()> = each_child(&mut expr.clone(), |child| {
            children.push(child.clone());
            Ok(())
        });
        let name = called(expr).unwrap_or_default();
        let is_among = |names: &str| names.split_whitespace().any(|it| it == name);
        let results: Vec<&Expr> = match expr {
            Expr::Nested(inner) | Expr::Trim { expr: inner, .. } | Expr::Substring { expr: inner, .. } => vec![inner],
            Expr::Case { conditions, else_result, .. } => {
                conditions.iter().map(|it| &it.result).chain(else_result.as_deref()).collect()
            }
            // An expression that writes a point itself has put the text into SQL's notation.
            Expr::BinaryOp { op: Op::StringConcat, .. } if !children.iter().any(has_point) => children.iter().collect(),
            _ if name == "concat" && !children.iter().any(has_point) => children.iter().collect(),
            _ if is_among(REPLACING) && !children.get(2).is_some_and(has_point) => children.iter().take(1).collect(),
            _ if is_among(OF_FIRST) => children.iter().take(1).collect(),
            _ if is_among(OF_ANY) => children.iter().collect(),
            _ if name == "if" => children.iter().skip(1).collect(),
            _ => return None,
        };
        let computed = results.into_iter().filter(|it| !matches!(it, Expr::Value(_)) || Slot::of(it).is_some());
        common(computed.map(|result| self.of_part(bound, result)))
    }

    fn of_column(self, bound: &Bound, used: &ColumnUse) -> Option<Notation> {
        let origin = match &used.alias {
            None => {
                Origin::Read(self.flow.reads.iter().position(|it| it.filters.iter().any(|it| it.place == bound.place))?)
            }
            Some(alias) => {
                let branch = self.flow.branches().find(|branch| holds(branch, bound))?;
                let source = branch.sources.iter().find(|it| it.alias == *alias).map(|it| it.origin);
                source
                    .or_else(|| branch.lookups.iter().find(|it| it.alias == *alias).map(|it| Origin::Read(it.read)))?
            }
        };
        match origin {
            Origin::Read(index) => {
                let position = self.flow.reads.get(index)?.columns.iter().position(|name| *name == used.column)?;
                self.reads.get(index)?.text_notations.get(position)?.clone()
            }
            Origin::Step(index) => {
                let mappings = self.flow.steps.get(index)?.branches.iter().flat_map(|branch| &branch.mappings);
                let values = mappings.filter(|it| it.column == used.column && !it.value.expression.is_null());
                common(values.map(|it| self.of_part(&it.value, &it.value.expression.tree)))
            }
        }
    }
}

fn holds(branch: &Branch, bound: &Bound) -> bool {
    let mut all = (branch.mappings.iter().map(|it| &it.value))
        .chain(branch.filters.iter().map(|it| &it.condition))
        .chain(branch.joins.iter().filter_map(|it| it.condition.as_ref()))
        .chain(branch.lookups.iter().flat_map(|it| it.inputs()));
    all.any(|own| own.place == bound.place)
}

fn has_point(expr: &Expr) -> bool {
    matches!(expr, Expr::Value(it) if matches!(&it.value, Value::SingleQuotedString(text) if text.contains('.')))
}

/// Of a value that may come from any of these. Where they differ, only what has one meaning is read.
fn common(mut all: impl Iterator<Item = Option<Notation>>) -> Option<Notation> {
    let first = all.next()?;
    all.fold(first, |a, b| {
        if a == b {
            return a;
        }
        let (a, b) = (a.unwrap_or_default(), b.unwrap_or_default());
        let has_comma = [&a, &b].map(|it| it.decimal == Some(','));
        Some(Notation {
            decimal: a.decimal.filter(|_| a.decimal == b.decimal),
            is_in_doubt: a.is_in_doubt || b.is_in_doubt || has_comma[0] != has_comma[1],
            dates: if a.dates == b.dates { a.dates } else { Vec::new() },
            has_outer_signs: true,
        })
    })
}
