//! An incremental read in the source database: which rows of a table can be part of a row that has changed.

use chrono::NaiveDateTime;
use sqlparser::ast::{BinaryOperator as Op, Expr};

use super::pushdown::{Comparison, Constant, Test, is_comparable, is_preserved, moment, only_use};
use super::types::Holds;
use super::{SourceQuery, SourceTable};
use crate::expr::{Slot, called, conjuncts, each_child};
use crate::flow::{Bound, Branch, CHANGED_ON, Flow, Input, Join, Level, Origin, WATERMARK};
use crate::project::{JoinKind, Location, Missing, SetOperator, Strategy, System};
use crate::sql::Text;
use crate::types::Kind;

/// The least value that an incremental read needs.
#[derive(Clone, Debug, PartialEq)]
pub enum Since {
    /// Of `changed_on`, in the project's time zone.
    Time(NaiveDateTime),
    /// Of `watermark`, as DuckDB writes it.
    Value(String),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Watermark {
    /// The read's column that says when a row changed.
    pub column: String,
    /// Where `changed_on` is the greatest of two tables' columns.
    pub partner: Option<Partner>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Partner {
    pub read: usize,
    column: String,
    /// The read's own column and the partner's, which the join makes equal.
    keys: [String; 2],
}

/// The rows that an incremental read needs, in the source's dialect.
pub struct Changed {
    /// That the row itself has changed.
    own: String,
    partner: Option<ChangedPartner>,
}

struct ChangedPartner {
    table: SourceTable,
    keys: [String; 2],
    condition: String,
}

impl Changed {
    /// Conditions of which exactly one holds for each row that is needed. Under an `OR`, a server would compare each
    /// row with the whole list of the partner's keys.
    pub(super) fn alternatives(&self, name: &dyn Fn(&SourceTable) -> String) -> Vec<String> {
        let by_partner = self.partner.iter().map(|ChangedPartner { table, keys: [key, other], condition }| {
            format!("NOT {} AND {key} IN (SELECT {other} FROM {} WHERE {condition})", self.own, name(table))
        });
        [self.own.clone()].into_iter().chain(by_partner).collect()
    }
}

fn is_exact(kind: Kind) -> bool {
    matches!(kind, Kind::Integer { .. } | Kind::Decimal { .. })
}

/// A source of the branch, and a column of it.
type Use<'a> = (usize, &'a str);

fn column<'a>(branch: &Branch, bound: &'a Bound, expr: &Expr) -> Option<Use<'a>> {
    let Slot::Column(index) = Slot::of(expr)? else { return None };
    let used = bound.columns.get(index).filter(|used| used.fields.is_empty())?;
    Some((branch.sources.iter().position(|source| Some(&source.alias) == used.alias.as_ref())?, &used.column))
}

/// The columns of `column` or `greatest(column, …)`.
fn times<'a>(branch: &Branch, bound: &'a Bound) -> Option<Vec<Use<'a>>> {
    let mut all = Vec::new();
    match &*bound.expression.tree {
        tree if called(tree).is_some_and(|name| name == "greatest") => {
            let each = |child: &mut Expr| column(branch, bound, child).map(|one| all.push(one)).ok_or(());
            each_child(&mut Expr::clone(&bound.expression.tree), each).ok()?;
        }
        alone => all.push(column(branch, bound, alone)?),
    }
    Some(all)
}

/// The columns that this join makes equal, if it brings the two sources together and reaches the root with all its rows.
fn keys<'a>(branch: &'a Branch, join: &'a Join, [own, other]: [usize; 2]) -> Option<[&'a str; 2]> {
    let (condition, right) = (join.condition.as_ref()?, join.right?);
    let are_sides =
        |a, b| is_preserved(branch, join.left, Input::Source(a)) && is_preserved(branch, right, Input::Source(b));
    let position = branch.joins.iter().position(|it| it.index == join.index)?;
    let is_kept = is_preserved(branch, branch.root?, Input::Join(position));
    if !is_kept
        || matches!(join.kind, JoinKind::Semi | JoinKind::Anti)
        || !(are_sides(own, other) || are_sides(other, own))
    {
        return None;
    }
    conjuncts(&condition.expression.tree).into_iter().find_map(|part| {
        let Expr::BinaryOp { left, op: Op::Eq, right } = part else { return None };
        let (a, b) = (column(branch, condition, left)?, column(branch, condition, right)?);
        [(a, b), (b, a)].into_iter().find(|(a, b)| (a.0, b.0) == (own, other)).map(|(a, b)| [a.1, b.1])
    })
}

impl Watermark {
    /// `None` unless leaving out a read's earlier rows can only take away rows that the step would pass over.
    pub(super) fn of(flow: &Flow, index: usize) -> Option<Self> {
        let (load, (branch, source)) = (&flow.target.as_ref()?.load, only_use(flow, index)?);
        let has_bound = load.is_incremental || load.earliest().is_some();
        let mut values =
            branch.mappings.iter().map(|it| &it.value).chain(branch.filters.iter().map(|it| &it.condition));
        let only_adds = |other: &Branch| matches!(other.operator, SetOperator::Union | SetOperator::UnionAll);
        let is_by_row = values.all(|value| value.level() == Level::Row)
            && flow.body.branches.iter().skip(1).all(only_adds)
            && flow.body.branches.iter().any(|own| std::ptr::eq(own, branch));
        // To tell which keys are missing, the step must see them all.
        if !has_bound || !is_by_row || load.missing != Missing::Keep || load.strategy == Strategy::Aggregate {
            return None;
        }
        let read_of = |source: usize| match branch.sources[source].origin {
            Origin::Read(read) => Some(read),
            Origin::Step(_) => None,
        };
        let kind =
            |(source, name): Use| Some(flow.reads[read_of(source)?].datastore.columns.get(name)?.data_type.kind());
        let database = |read: usize| match &flow.reads[read].location {
            Location::Database(database) => Some((database.system, &database.address)),
            _ => None,
        };
        let rising = if load.watermark.is_some() { WATERMARK } else { CHANGED_ON };
        let mut times = times(branch, &branch.mappings.iter().find(|mapping| mapping.column == rising)?.value)?;
        times.sort_by_key(|time| time.0 != source);
        let own = *times.first()?;
        // The order of text depends on the server's encoding.
        let is_ordered = |kind: Kind| kind.is_time() || (rising == WATERMARK && is_exact(kind));
        let own_kind = kind(own).filter(|kind| own.0 == source && is_ordered(*kind))?;
        let partner = match times[1..] {
            _ if !is_comparable(database(index)?.0, own_kind) => return None,
            [] if is_preserved(branch, branch.root?, Input::Source(source)) => None,
            // Two tables of Trino's are read at two moments.
            [_] if database(index)?.0 == System::Trino => return None,
            [other] if other.0 != source && kind(other)? == own_kind => {
                let read = read_of(other.0).filter(|read| database(*read) == database(index))?;
                let keys = branch.joins.iter().find_map(|join| keys(branch, join, [source, other.0]))?;
                Some(Partner { read, column: other.1.to_owned(), keys: keys.map(str::to_owned) })
            }
            _ => return None,
        };
        Some(Self { column: own.1.to_owned(), partner })
    }
}

impl SourceQuery<'_> {
    /// `partner` is the query of the watermark's.
    pub fn changed_since(
        &self,
        watermark: &Watermark,
        since: &Since,
        partner: Option<&SourceQuery>,
        ask: &dyn Fn(&str) -> Option<String>,
    ) -> Option<Changed> {
        let own = self.has_changed(&watermark.column, since, ask)?;
        let Some(Partner { column, keys, .. }) = &watermark.partner else {
            return Some(Changed { own, partner: None });
        };
        let partner = partner?;
        let ((kind, key), (other_kind, other_key)) = (self.key(&keys[0])?, partner.key(&keys[1])?);
        let condition = partner.has_changed(column, since, ask).filter(|_| kind == other_kind)?;
        let partner = ChangedPartner { table: partner.table.clone(), keys: [key, other_key], condition };
        Some(Changed { own, partner: Some(partner) })
    }

    fn has_changed(&self, column: &str, since: &Since, ask: &dyn Fn(&str) -> Option<String>) -> Option<String> {
        let kind = self.found(column)?.0.data_type.kind();
        let test = |operator, operands| Test::Column(column.to_owned(), operator, operands);
        let from = |least| Test::Or([test(Comparison::GtEq, vec![least]), test(Comparison::IsNull, Vec::new())].into());
        let since = match since {
            Since::Time(time) => format!("TIMESTAMP {}", Text(&time.to_string())),
            Since::Value(number) if is_exact(kind) => {
                return self.condition(&from(Constant::Known(number.clone())), ask);
            }
            Since::Value(time) if kind == Kind::TimestampWithZone => {
                format!("CAST(TIMESTAMPTZ {} AS TIMESTAMP)", Text(time))
            }
            Since::Value(time) => format!("TIMESTAMP {}", Text(time)),
        };
        let bound = match kind {
            Kind::Date => format!("date_trunc('day', {since})"),
            // When the clocks go back, a time of day is two instants.
            Kind::TimestampWithZone => format!(
                "least(CAST({since} AS TIMESTAMPTZ), CAST({since} - INTERVAL 3 HOUR AS TIMESTAMPTZ) + INTERVAL 3 HOUR)"
            ),
            _ => format!("date_trunc('second', {since})"),
        };
        self.condition(&from(moment(&bound, kind)), ask)
    }

    /// A join column as the source must compare it, and a word that is the same for those that can be compared.
    fn key(&self, column: &str) -> Option<(&'static str, String)> {
        let (declared, found) = self.found(column)?;
        let (dialect, to) = (self.link.dialect, &declared.data_type);
        let (reading, name) = (dialect.reading(found, Some(to)), dialect.name(&found.name));
        match (reading.holds, reading.types.first()?) {
            (Holds::Values, own) if own.exact().is_some() && to.exact().is_some() => Some(("number", name)),
            (Holds::Values, own) if own == to && to.kind() == Kind::Uuid => Some(("uuid", name)),
            (Holds::Text, _) if to.is_text() => Some(("text", dialect.bytewise(&name))),
            _ => None,
        }
    }
}
