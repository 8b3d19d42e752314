//! The filters that a source database may apply itself. DuckDB applies every filter again, so a source needs only to
//! keep all the rows that DuckDB would keep or reject.

use chrono::NaiveDateTime;
use sqlparser::ast::{BinaryOperator as Op, Expr, InTarget, UnaryOperator, Value};

use crate::compile::expression::term::{Node, Term};
use crate::compile::expression::translate;
use crate::expr::{Slot, each_child};
use crate::flow::{Bound, Branch, Flow, Input, Level, Origin, Parent, Read};
use crate::project::{JoinKind, Location, System};
use crate::types::{DataType, Kind};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pushdown {
    pub filters: Vec<Pushed>,
    pub watermark: Option<super::Watermark>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pushed {
    pub text: String,
    /// Whether `tests` has every part of the filter that `AND` joins.
    pub is_whole: bool,
    pub(super) tests: Vec<Test>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Test {
    And(Box<[Test; 2]>),
    Or(Box<[Test; 2]>),
    Not(Box<Test>),
    /// A declared column, an operator, and its operands: none for `IS NULL`.
    Column(String, Comparison, Vec<Constant>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Comparison {
    Eq,
    Lt,
    LtEq,
    Gt,
    GtEq,
    Between,
    In,
    Like,
    IsNull,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Constant {
    Known(String),
    /// A query that gives it.
    Asked(String),
}

impl Pushdown {
    pub(super) fn tests(&self) -> impl Iterator<Item = &Test> {
        self.filters.iter().flat_map(|filter| &filter.tests)
    }

    /// Keeps at least the rows in which a column of a time type is at or after a time in the project's zone.
    pub fn since(read: &Read, column: &str, time: NaiveDateTime) -> Self {
        let (Location::Database(database), Some(declared)) = (&read.location, read.datastore.columns.get(column))
        else {
            return Self::default();
        };
        let kind = declared.data_type.kind();
        let test = Test::Column(column.to_owned(), Comparison::GtEq, vec![moment(crate::sql::time(time), kind)]);
        let pushed = Pushed { text: format!("{column} >= {time}"), is_whole: true, tests: vec![test] };
        Self { filters: Vec::from_iter(is_comparable(database.system, kind).then_some(pushed)), watermark: None }
    }

    /// For one of the flow's reads.
    pub fn of(flow: &Flow, index: usize) -> Self {
        let Location::Database(database) = &flow.reads[index].location else { return Self::default() };
        if sources_of(flow, index).is_empty() {
            return Self::default();
        }
        let mut bounds: Vec<(&Bound, Option<&str>)> = flow.reads[index].filters.iter().map(|own| (own, None)).collect();
        if let Some((branch, source)) = only_use(flow, index)
            && branch.root.is_some_and(|root| is_preserved(branch, root, Input::Source(source)))
        {
            let conditions = branch.filters.iter().map(|filter| &filter.condition);
            let alias = Some(branch.sources[source].alias.as_str());
            bounds.extend(conditions.filter(|it| it.level() == Level::Row).map(|bound| (bound, alias)));
        }
        let pushed = |(bound, alias)| {
            let parts = Bound::conjuncts(bound);
            // A row that has stopped passing such a part must be read, so that it can leave the target.
            let tests = parts.iter().filter(|part| !flow.state_filters().iter().any(|it| it.conditions.contains(part)));
            let test = |bound: &Bound| {
                Reader { flow, index, system: database.system, bound, alias }.test(&bound.expression.tree)
            };
            let tests: Vec<Test> = tests.filter_map(test).collect();
            let text = bound.text.clone();
            (!tests.is_empty()).then_some(Pushed { text, is_whole: tests.len() == parts.len(), tests })
        };
        Self { filters: bounds.into_iter().filter_map(pushed).collect(), watermark: super::Watermark::of(flow, index) }
    }
}

/// Where a read is a source. Empty if its rows are also looked up or referred to, since that takes them all.
fn sources_of(flow: &Flow, index: usize) -> Vec<(&Branch, usize)> {
    let is_parent =
        |test: &_| matches!(test, crate::flow::Test::Reference { parent: Parent::Read(read), .. } if *read == index);
    if flow.lookups().any(|lookup| lookup.read == index) || flow.constraints.iter().any(|it| is_parent(&it.test)) {
        return Vec::new();
    }
    let all = flow.branches().flat_map(|branch| (0..branch.sources.len()).map(move |source| (branch, source)));
    all.filter(|(branch, source)| branch.sources[*source].origin == Origin::Read(index)).collect()
}

/// Rows that are read once for several aliases must suit them all.
pub(super) fn only_use(flow: &Flow, index: usize) -> Option<(&Branch, usize)> {
    <[_; 1]>::try_from(sources_of(flow, index)).ok().map(|[only]| only)
}

/// Whether `part` is under `input`, and no join on the way puts NULLs in place of a row that it lacks.
pub(super) fn is_preserved(branch: &Branch, input: Input, part: Input) -> bool {
    let (Input::Join(index), false) = (input, input == part) else { return input == part };
    let join = &branch.joins[index];
    let left = !matches!(join.kind, JoinKind::Right | JoinKind::Full);
    let right = matches!(join.kind, JoinKind::Inner | JoinKind::Cross | JoinKind::Right);
    (left && is_preserved(branch, join.left, part))
        || (right && join.right.is_some_and(|right| is_preserved(branch, right, part)))
}

/// Whether the system can compare a column of this type at all.
pub(super) fn is_comparable(system: System, kind: Kind) -> bool {
    match (system, kind) {
        (_, Kind::Integer { .. }) => true,
        (System::Sqlite, kind) => matches!(kind, Kind::Text { .. }),
        (System::Odbc, kind) => matches!(kind, Kind::Decimal { .. } | Kind::Date | Kind::Timestamp),
        (_, kind) => kind.is_time() || matches!(kind, Kind::Boolean | Kind::Decimal { .. } | Kind::Text { .. }),
    }
}

/// A query for a moment as text, in UTC if the column has a zone.
pub(super) fn moment(sql: impl std::fmt::Display, column: Kind) -> Constant {
    let value = match column {
        Kind::TimestampWithZone => format!("timezone('UTC', CAST({sql} AS TIMESTAMPTZ))"),
        _ => format!("CAST({sql} AS TIMESTAMP)"),
    };
    Constant::Asked(format!("SELECT CAST({value} AS VARCHAR)"))
}

struct Reader<'a> {
    flow: &'a Flow,
    index: usize,
    system: System,
    bound: &'a Bound,
    alias: Option<&'a str>,
}

impl Reader<'_> {
    fn test(&self, expr: &Expr) -> Option<Test> {
        let negated = |test, is_negated: bool| if is_negated { Test::Not(Box::new(test)) } else { test };
        Some(match expr {
            Expr::Nested(inner) => self.test(inner)?,
            Expr::UnaryOp { op: UnaryOperator::Not, expr } => negated(self.test(expr)?, true),
            Expr::BinaryOp { left, op: Op::And, right } => Test::And([self.test(left)?, self.test(right)?].into()),
            Expr::BinaryOp { left, op: Op::Or, right } => Test::Or([self.test(left)?, self.test(right)?].into()),
            Expr::BinaryOp { left, op, right } => {
                let (forwards, backwards) = match op {
                    Op::Eq | Op::NotEq => (Comparison::Eq, Comparison::Eq),
                    Op::Lt => (Comparison::Lt, Comparison::Gt),
                    Op::LtEq => (Comparison::LtEq, Comparison::GtEq),
                    Op::Gt => (Comparison::Gt, Comparison::Lt),
                    Op::GtEq => (Comparison::GtEq, Comparison::LtEq),
                    _ => return None,
                };
                let test = self.compare(left, forwards, &[right]).or_else(|| self.compare(right, backwards, &[left]));
                negated(test?, *op == Op::NotEq)
            }
            Expr::IsNull(column) => self.compare(column, Comparison::IsNull, &[])?,
            Expr::IsNotNull(column) => negated(self.compare(column, Comparison::IsNull, &[])?, true),
            Expr::In { expr, target: InTarget::List(list), negated: not, .. } => {
                negated(self.compare(expr, Comparison::In, &list.iter().collect::<Vec<_>>())?, *not)
            }
            Expr::Between { expr, negated: not, low, high } => {
                negated(self.compare(expr, Comparison::Between, &[low, high])?, *not)
            }
            Expr::Like { negated: not, any: false, expr, pattern, escape_char: None } => {
                negated(self.compare(expr, Comparison::Like, &[pattern])?, *not)
            }
            _ => self.compare(expr, Comparison::Eq, &[&Expr::value(Value::Boolean(true))])?,
        })
    }

    fn compare(&self, column: &Expr, operator: Comparison, operands: &[&Expr]) -> Option<Test> {
        let Slot::Column(used) = Slot::of(column)? else { return None };
        let used =
            self.bound.columns.get(used).filter(|it| it.alias.as_deref() == self.alias && it.fields.is_empty())?;
        let declared = &self.flow.reads[self.index].datastore.columns.get(&used.column)?.data_type;
        let suits = match operator {
            Comparison::Eq | Comparison::In | Comparison::IsNull => true,
            Comparison::Like => declared.is_text() && self.system != System::Sqlite,
            // The order of text depends on the server's encoding.
            _ => !declared.is_text(),
        };
        let operands: Vec<_> = operands.iter().map(|operand| self.constant(operand)).collect::<Option<_>>()?;
        // Among operands of several types, DuckDB may read text as another type than the column's.
        let is_mixed =
            operands.iter().any(|(_, kind)| is_text(*kind)) && operands.iter().any(|(_, kind)| !is_text(*kind));
        let constants =
            operands.iter().map(|(term, kind)| self.operand(term, *kind, declared)).collect::<Option<_>>()?;
        (suits && !is_mixed && is_comparable(self.system, declared.kind()))
            .then(|| Test::Column(used.column.clone(), operator, constants))
    }

    fn operand(&self, term: &Term, kind: Kind, column: &DataType) -> Option<Constant> {
        match (column.kind(), kind) {
            (Kind::Integer { .. } | Kind::Decimal { .. }, Kind::Integer { .. } | Kind::Decimal { .. })
            | (Kind::Text { .. }, Kind::Text { .. })
            | (Kind::Boolean, Kind::Boolean) => Some(match term.node() {
                Node::Text(text) => Constant::Known(text.clone()),
                Node::Number(digits) if digits.parse::<u128>().is_ok() => Constant::Known(digits.clone()),
                _ => Constant::Asked(format!("SELECT {}", term.cast(&DataType::text()))),
            }),
            // DuckDB would give the column a zone, which doesn't keep its order when the clocks change.
            (Kind::Date | Kind::Timestamp, Kind::TimestampWithZone) => None,
            (own, Kind::Text { .. }) if Kind::is_time(own) => Some(moment(term.cast(column), own)),
            (own, kind) => (Kind::is_time(own) && Kind::is_time(kind)).then(|| moment(term, own)),
        }
    }

    /// What is the same for every row, and its kind.
    fn constant(&self, expr: &Expr) -> Option<(Term, Kind)> {
        if let Some(slot) = Slot::of(expr) {
            let term = match slot {
                Slot::Column(_) => return None,
                Slot::Clock(clock) => translate::clock(self.flow, clock),
                Slot::Variable(index) => translate::variable(&self.flow.variables[self.bound.variables[index]]),
            };
            let kind = term.data_type.as_ref()?.kind();
            return Some((term, kind));
        }
        let mut inner = Vec::new();
        each_child(&mut expr.clone(), |child| self.constant(child).map(|one| inner.push(one)).ok_or(())).ok()?;
        let named = |name: String| name.parse::<DataType>().ok().map(|own| own.kind());
        let kind = match (expr, &inner.iter().map(|(_, kind)| *kind).collect::<Vec<_>>()[..]) {
            (Expr::Value(value), _) => match &value.value {
                Value::SingleQuotedString(_) => DataType::text().kind(),
                // With an exponent or too many digits, it would be a float.
                Value::Number(digits, _) if digits.len() <= 28 && !digits.contains(['e', 'E']) => {
                    Kind::Integer { digits: 0 }
                }
                Value::Boolean(_) => Kind::Boolean,
                _ => return None,
            },
            (Expr::Nested(_) | Expr::UnaryOp { op: UnaryOperator::Minus, .. }, [kind]) => *kind,
            (Expr::TypedString(typed), _) => named(typed.data_type.to_string())?,
            (Expr::Cast { data_type, .. }, [Kind::Text { .. }]) => {
                named(data_type.to_string()).filter(|kind| !is_text(*kind))?
            }
            (Expr::Interval(_), _) => Kind::Interval,
            (Expr::BinaryOp { op: Op::Plus | Op::Minus, .. }, kinds) => match kinds {
                [Kind::Date, Kind::Integer { .. }] => Kind::Date,
                [Kind::Date | Kind::Timestamp, Kind::Interval] => Kind::Timestamp,
                [Kind::TimestampWithZone, Kind::Interval] => Kind::TimestampWithZone,
                _ => return None,
            },
            _ => return None,
        };
        Some((Term::around(expr, &inner.into_iter().map(|(term, _)| term).collect::<Vec<_>>()), kind))
    }
}

fn is_text(kind: Kind) -> bool {
    matches!(kind, Kind::Text { .. })
}
