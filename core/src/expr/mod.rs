//! A user's expression, parsed: one scalar value with no way to reach a file, a table or another statement.

mod defined;
mod dialect;
mod formula;
pub mod functions;
mod parse;
mod print;
mod scan;
mod select;
mod statement;

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use sqlparser::ast::{BinaryOperator as Op, Expr, Value, VisitMut, VisitorMut};

use crate::diagnostic::{Diagnostic, Place};
use crate::query::Passage;

pub use defined::{Functions, check_function, is_function_name};
pub use formula::Formula;
pub use parse::MAX_DEPTH;
pub(crate) use print::printed;
pub(crate) use select::Part;
pub use select::Select;
pub(crate) use statement::parse_select;

/// An import writes `untranslated('why', 'original')` for what it can't translate, which is an error until it is replaced.
pub const UNTRANSLATED: &str = "untranslated";
pub const UNTRANSLATED_ERROR: &str = "the import could not translate this: write it by hand";

#[derive(Clone, Debug)]
pub struct Expression {
    text: Arc<str>,
    /// Columns, variables and the clock stand in it as [`Slot`]s.
    pub(crate) tree: Arc<Expr>,
    /// The columns that it names.
    pub references: Vec<Reference>,
    pub variables: Vec<Word>,
    /// The functions that it calls.
    pub functions: Vec<Word>,
    pub has_aggregate: bool,
    pub has_window: bool,
    /// Whether it can give another value for the same row, as by asking for the time.
    pub varies: bool,
}

/// All else follows from the text. Comparing trees would put code for every kind of SQL statement into the designer.
impl PartialEq for Expression {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

/// `column`, `alias.column`, or either followed by fields of a struct.
#[derive(Clone, Debug, PartialEq)]
pub struct Reference {
    pub parts: Vec<Word>,
}

impl Reference {
    pub fn range(&self) -> Range<usize> {
        self.parts.first().map_or(0, |word| word.range.start)..self.parts.last().map_or(0, |word| word.range.end)
    }
}

/// A name without its quotes or `$`, and the bytes of the text that spell it with them.
#[derive(Clone, Debug, PartialEq)]
pub struct Word {
    pub name: String,
    pub range: Range<usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SyntaxError {
    pub message: String,
    pub range: Range<usize>,
}

impl SyntaxError {
    pub fn at(self, place: &Place) -> Diagnostic {
        Diagnostic { range: Some(self.range), ..place.error(self.message) }
    }
}

impl Expression {
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        parse::parse(text)
    }

    /// Whether it is this text as it was parsed, with no function written out.
    pub fn is_of(&self, text: &str) -> bool {
        *self.text == *text
    }

    /// Whether the expression is one column and nothing else.
    pub fn is_column(&self) -> bool {
        matches!(Slot::of(&self.tree), Some(Slot::Column(_)))
    }

    /// Whether its value is that of one of its parts, as with a column, `coalesce` or `CASE`.
    pub(crate) fn only_chooses(&self) -> bool {
        let choosers =
            ["coalesce", "ifnull", "nullif", "if", "min", "max", "any_value", "first", "last", "arg_min", "arg_max"];
        self.is_column()
            || matches!(&*self.tree, Expr::Case { .. } | Expr::Cast { .. } | Expr::Nested(_))
            || called(&self.tree).is_some_and(|name| choosers.contains(&name.as_str()))
    }

    pub fn is_null(&self) -> bool {
        matches!(&*self.tree, Expr::Value(value) if value.value == Value::Null)
    }

    /// Whether it only adds, subtracts, multiplies and sums columns and plain numbers.
    pub(crate) fn is_plain_arithmetic(&self) -> bool {
        fn check(expr: &mut Expr) -> Result<(), ()> {
            let is_plain = match &*expr {
                Expr::Value(value) => match &value.value {
                    Value::Number(digits, _) => digits.len() <= 18 && !digits.contains(['e', 'E']),
                    _ => matches!(Slot::of(expr), Some(Slot::Column(_))),
                },
                Expr::Function(_) => called(expr).is_some_and(|name| name == "sum"),
                Expr::BinaryOp { op, .. } => matches!(op, Op::Plus | Op::Minus | Op::Multiply),
                other => matches!(other, Expr::Nested(_)),
            };
            if is_plain { each_child(expr, check) } else { Err(()) }
        }
        check(&mut Expr::clone(&self.tree)).is_ok()
    }

    /// The parts of a condition that `AND` joins, each with the positions of the references that it keeps.
    pub(crate) fn conjuncts(&self) -> Vec<(Self, Vec<usize>)> {
        let part = |tree: &Expr| {
            let (mut tree, mut kept, mut varies) = (tree.clone(), Vec::new(), false);
            each_node(&mut tree, &mut |expr| match Slot::of(expr) {
                Some(Slot::Column(index)) => {
                    *expr = Slot::Column(kept.len()).into_expr();
                    kept.push(index);
                }
                Some(Slot::Clock(_)) => varies = true,
                _ => varies |= called(expr).is_some_and(|name| functions::varies(&name)),
            });
            let references = kept.iter().map(|index| self.references[*index].clone()).collect();
            (Self { text: tree.to_string().into(), tree: tree.into(), references, varies, ..self.clone() }, kept)
        };
        conjuncts(&self.tree).into_iter().map(part).collect()
    }

    /// Whether it only compares columns with constants: not with each other, a variable or the clock.
    pub(crate) fn compares_with_constants(&self) -> bool {
        fn has_columns(expr: &mut Expr) -> bool {
            let mut is_found = false;
            each_node(expr, &mut |it| is_found |= matches!(Slot::of(it), Some(Slot::Column(_))));
            is_found
        }
        let mut is_plain = !self.varies && !self.references.is_empty();
        each_node(&mut Expr::clone(&self.tree), &mut |expr| {
            let is_comparison = match &*expr {
                Expr::BinaryOp { op, .. } => matches!(op, Op::Eq | Op::NotEq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq),
                other => matches!(other, Expr::Between { .. } | Expr::In { .. } | Expr::Like { .. }),
            };
            let mut sides = 0;
            _ = each_child(expr, |side| {
                sides += usize::from(is_comparison && has_columns(side));
                Ok::<_, ()>(())
            });
            is_plain &= sides < 2 && !matches!(Slot::of(expr), Some(Slot::Variable(_)));
        });
        is_plain
    }

    /// Whether it names the values that pass, as `type = 'billing'` does, and not those that fail.
    pub(crate) fn is_equality(&self) -> bool {
        let is_list = matches!(&*self.tree, Expr::In { negated: false, .. });
        is_list || self.is_column() || matches!(&*self.tree, Expr::BinaryOp { op: Op::Eq | Op::Or, .. })
    }

    /// This expression in place of the one column that `template` names.
    pub(crate) fn within(&self, template: &str) -> Option<Self> {
        let outer = Self::parse(template).ok()?;
        let (mut tree, mut is_done) = (Expr::clone(&outer.tree), false);
        each_node(&mut tree, &mut |expr| {
            if !is_done && Slot::of(expr).is_some() {
                (*expr, is_done) = (Expr::clone(&self.tree), true);
            }
        });
        Some(Self {
            text: tree.to_string().into(),
            tree: tree.into(),
            has_aggregate: outer.has_aggregate,
            ..self.clone()
        })
    }

    /// What stands for a column of a query, which is never computed from this. Of `all` its references, the first are
    /// those whose values are `shown` in it.
    pub(crate) fn standing_for(passage: Passage, shown: usize, all: usize) -> Self {
        let column = |index| Slot::Column(index).into_expr();
        let choice =
            || Some(Expr::clone(&Self::parse(&format!("coalesce({})", vec!["a"; shown].join(", "))).ok()?.tree));
        let known = match (passage, shown) {
            (Passage::Computed, _) | (_, 0) => None,
            (Passage::Copied, 1) => Some(column(0)),
            _ => choice(),
        };
        let input = |index| if index < shown { column(index) } else { Expr::IsNull(column(index).into()) };
        let (varies, tree) = (known.is_none(), known.unwrap_or_else(|| Expr::Tuple((0..all).map(input).collect())));
        Self {
            text: tree.to_string().into(),
            tree: tree.into(),
            references: vec![Reference { parts: Vec::new() }; all],
            variables: Vec::new(),
            functions: Vec::new(),
            has_aggregate: false,
            has_window: false,
            varies,
        }
    }

    /// Whether they differ at most in which columns and variables they name.
    pub(crate) fn has_shape_of(&self, other: &Self) -> bool {
        self.references.len() == other.references.len() && self.tree.to_string() == other.tree.to_string()
    }
}

/// A name as it must be typed in an expression.
pub fn name_text(name: &str) -> String {
    let is_itself = |expression: Expression| {
        expression.is_column() && matches!(&expression.references[0].parts[..], [word] if word.name == name)
    };
    let is_plain =
        name.chars().all(|c| c.is_alphanumeric() || c == '_') && Expression::parse(name).is_ok_and(is_itself);
    if is_plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}

/// `alias.column` as it must be typed in an expression.
pub fn column_text(alias: &str, column: &str) -> String {
    format!("{}.{}", name_text(alias), name_text(column))
}

/// A name as it must be typed in a query, where more words are keywords.
pub fn word_text(name: &str) -> String {
    if name_text(name) == name { crate::types::Name(name).to_string() } else { name_text(name) }
}

/// `model.datastore`, or the name of a reusable step, as it must be typed in a query.
pub fn table_text(source: &str) -> String {
    source.splitn(2, '.').map(word_text).collect::<Vec<_>>().join(".")
}

/// `text` with each range replaced. The ranges must not overlap.
pub fn replace(text: &str, mut replacements: Vec<(Range<usize>, String)>) -> String {
    replacements.sort_by_key(|(range, _)| std::cmp::Reverse(range.start));
    let mut text = text.to_owned();
    for (range, with) in replacements {
        if text.get(range.clone()).is_some() {
            text.replace_range(range, &with);
        }
    }
    text
}

/// A part of the tree that is filled in when the expression becomes SQL.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Slot {
    /// An index into `references`.
    Column(usize),
    /// An index into `variables`.
    Variable(usize),
    Clock(Clock),
}

/// A run has one instant, which every way of asking for the time gives.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Clock {
    Date,
    Local,
    Zoned,
}

impl Slot {
    fn into_expr(self) -> Expr {
        Expr::value(Value::Placeholder(match self {
            Self::Column(index) => format!("c{index}"),
            Self::Variable(index) => format!("v{index}"),
            Self::Clock(Clock::Date) => "d".to_owned(),
            Self::Clock(Clock::Local) => "l".to_owned(),
            Self::Clock(Clock::Zoned) => "z".to_owned(),
        }))
    }

    pub(crate) fn of(expr: &Expr) -> Option<Self> {
        let Expr::Value(value) = expr else { return None };
        let Value::Placeholder(mark) = &value.value else { return None };
        match mark.split_at_checked(1)? {
            ("c", index) => index.parse().ok().map(Self::Column),
            ("v", index) => index.parse().ok().map(Self::Variable),
            ("d", _) => Some(Self::Clock(Clock::Date)),
            ("l", _) => Some(Self::Clock(Clock::Local)),
            ("z", _) => Some(Self::Clock(Clock::Zoned)),
            _ => None,
        }
    }
}

/// The name of the function that it calls, in lower case.
pub(crate) fn called(expr: &Expr) -> Option<String> {
    let Expr::Function(function) = expr else { return None };
    Some(function.name.0.last()?.as_ident()?.value.to_lowercase())
}

/// The parts of a condition that must all be true.
pub(crate) fn conjuncts(expr: &Expr) -> Vec<&Expr> {
    match expr {
        Expr::BinaryOp { left, op: Op::And, right } => [conjuncts(left), conjuncts(right)].concat(),
        Expr::Nested(inner) => conjuncts(inner),
        _ => vec![expr],
    }
}

/// Calls `visit` on an expression, and then on all that is inside it.
fn each_node(expr: &mut Expr, visit: &mut dyn FnMut(&mut Expr)) {
    visit(expr);
    _ = each_child(expr, |child| {
        each_node(child, visit);
        Ok::<_, ()>(())
    });
}

/// Calls `visit` on each expression directly inside `parent`, in the order of the text.
pub(crate) fn each_child<E>(parent: &mut Expr, mut visit: impl FnMut(&mut Expr) -> Result<(), E>) -> Result<(), E> {
    let mut outcome = Ok(());
    let visit = &mut |child: &mut Expr| {
        outcome = visit(child);
        outcome.is_ok()
    };
    Children { visit, is_inside: false, aside: None }.of(parent);
    outcome
}

/// Each child is set aside while the visitor passes it, so that it doesn't go any deeper.
/// It isn't generic, because each type of visitor gets its own copy of the walk over all of SQL.
struct Children<'a> {
    /// Says whether to go on.
    visit: &'a mut dyn FnMut(&mut Expr) -> bool,
    is_inside: bool,
    aside: Option<Expr>,
}

impl Children<'_> {
    #[inline(never)]
    fn of(mut self, parent: &mut Expr) {
        _ = parent.visit(&mut self);
    }
}

impl VisitorMut for Children<'_> {
    type Break = ();

    fn pre_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if std::mem::replace(&mut self.is_inside, true) {
            if !(self.visit)(expr) {
                return ControlFlow::Break(());
            }
            self.aside = Some(std::mem::replace(expr, Expr::value(Value::Null)));
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expr: &mut Expr) -> ControlFlow<()> {
        if let Some(child) = self.aside.take() {
            *expr = child;
        }
        ControlFlow::Continue(())
    }
}
