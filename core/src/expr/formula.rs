//! What an expression passes on: the value that it computes from a row, and the columns whose values show in it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sqlparser::ast::{BinaryOperator as Op, Expr, Ident, WindowType};

use super::{Expression, Slot, called, each_child, each_node};

/// A table that is loaded from itself could otherwise make a formula grow without end.
const MAX_FORMULA_BYTES: usize = 2000;
/// Their result shows no one row's value.
const TOTALS: [&str; 7] = ["count", "count_if", "approx_count_distinct", "sum", "avg", "mean", "median"];

/// A value that depends on nothing but the named columns of one row. It can be followed from table to table.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Written", into = "Written")]
pub struct Formula {
    /// Each [`Slot`] is an index into `columns`, in the order of the text.
    pub(crate) tree: Arc<Expr>,
    text: String,
    pub columns: Vec<String>,
}

/// A formula as it is stored.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum Written {
    Column(String),
    /// The text names each column by its position.
    Computed(String, Vec<String>),
}

impl From<Formula> for Written {
    fn from(formula: Formula) -> Self {
        if let Some(column) = formula.as_column() {
            return Self::Column(column.clone());
        }
        let mut tree = Expr::clone(&formula.tree);
        each_node(&mut tree, &mut |it| {
            if let Some(Slot::Column(index)) = Slot::of(it) {
                *it = Expr::Identifier(Ident::with_quote('"', index.to_string()));
            }
        });
        Self::Computed(tree.to_string(), formula.columns)
    }
}

/// A text that no longer parses becomes a column that no row has.
impl From<Written> for Formula {
    fn from(written: Written) -> Self {
        match written {
            Written::Column(name) => Self::column(&name),
            Written::Computed(text, columns) => {
                let parsed = Expression::parse(&text).ok().and_then(|expression| {
                    let position =
                        |index: usize| expression.references[index].parts.first()?.name.parse::<usize>().ok();
                    expression.formula(&|index| columns.get(position(index)?).cloned())
                });
                parsed.unwrap_or_else(|| Self::column(&text))
            }
        }
    }
}

impl PartialEq for Formula {
    fn eq(&self, other: &Self) -> bool {
        (&self.text, &self.columns) == (&other.text, &other.columns)
    }
}

impl Formula {
    pub fn column(name: &str) -> Self {
        let tree = Slot::Column(0).into_expr();
        Self { text: tree.to_string(), tree: tree.into(), columns: vec![name.to_owned()] }
    }

    /// `value` gives what stands for each column. Brackets and casts around the whole are left out.
    fn of(mut tree: &Expr, value: &dyn Fn(usize) -> Option<Self>) -> Option<Self> {
        fn fill(
            expr: &mut Expr,
            columns: &mut Vec<String>,
            value: &dyn Fn(usize) -> Option<Formula>,
        ) -> Result<(), ()> {
            let inner = match Slot::of(expr) {
                Some(Slot::Column(index)) => value(index).ok_or(())?,
                Some(_) => return Err(()),
                None => return each_child(expr, |child| fill(child, columns, value)),
            };
            *expr = Expr::clone(&inner.tree);
            each_node(expr, &mut |it| {
                if let Some(Slot::Column(index)) = Slot::of(it) {
                    *it = Slot::Column(columns.len() + index).into_expr();
                }
            });
            if matches!(expr, Expr::BinaryOp { .. } | Expr::UnaryOp { .. }) {
                *expr = Expr::Nested(expr.clone().into());
            }
            columns.extend(inner.columns);
            Ok(())
        }
        while let Expr::Nested(inner) | Expr::Cast { expr: inner, .. } = tree {
            tree = inner;
        }
        if let Some(Slot::Column(index)) = Slot::of(tree) {
            return value(index);
        }
        let (mut tree, mut columns) = (tree.clone(), Vec::new());
        fill(&mut tree, &mut columns, value).ok()?;
        let text = tree.to_string();
        (text.len() <= MAX_FORMULA_BYTES).then(|| Self { text, tree: tree.into(), columns })
    }

    /// The same over other columns.
    #[must_use]
    pub fn renamed(&self, name: &dyn Fn(&str) -> String) -> Self {
        Self { columns: self.columns.iter().map(|column| name(column)).collect(), ..self.clone() }
    }

    /// The column, if it is just that.
    pub fn as_column(&self) -> Option<&String> {
        Slot::of(&self.tree).and(self.columns.first())
    }

    /// With a formula in place of each column. `None` if there is none for one of them.
    pub fn over(&self, value: &dyn Fn(&str) -> Option<Self>) -> Option<Self> {
        Self::of(&self.tree, &|index| value(&self.columns[index]))
    }

    /// The arguments of a `coalesce` that have a column.
    pub fn choices(&self) -> Vec<Self> {
        if !called(&self.tree).is_some_and(|name| ["coalesce", "ifnull"].contains(&name.as_str())) {
            return Vec::new();
        }
        self.operands().into_iter().filter(|it| !it.columns.is_empty()).collect()
    }

    /// The two sides of an `=`.
    pub fn sides(&self) -> Option<[Self; 2]> {
        let is_equality = matches!(*self.tree, Expr::BinaryOp { op: Op::Eq, .. } | Expr::IsNotDistinctFrom(..));
        is_equality.then(|| self.operands().try_into().ok()).flatten()
    }

    fn operands(&self) -> Vec<Self> {
        let mut all = Vec::new();
        _ = each_child(&mut Expr::clone(&self.tree), |child| {
            all.extend(Self::of(child, &|index| Some(Self::column(&self.columns[index]))));
            Ok::<_, ()>(())
        });
        all
    }
}

impl Expression {
    /// `name` gives the column of each reference. `None` if the value depends on other rows, a variable or the clock.
    pub fn formula(&self, name: &dyn Fn(usize) -> Option<String>) -> Option<Formula> {
        let is_of_one_row = !(self.has_aggregate || self.has_window || self.varies);
        is_of_one_row.then(|| Formula::of(&self.tree, &|index| Some(Formula::column(&name(index)?)))).flatten()
    }

    /// For each call of a window function: the references in it, and what it is partitioned by.
    pub fn windows(&self, name: &dyn Fn(usize) -> Option<String>) -> Vec<(Vec<usize>, Vec<Formula>)> {
        let mut all = Vec::new();
        each_node(&mut Expr::clone(&self.tree), &mut |call| {
            let Expr::Function(function) = &*call else { return };
            let partition = match &function.over {
                None => return,
                Some(WindowType::WindowSpec(window)) => &window.partition_by[..],
                Some(WindowType::NamedWindow(_)) => &[],
            };
            let formula = |it: &Expr| Formula::of(it, &|index| Some(Formula::column(&name(index)?)));
            let (partition, mut references) = (partition.iter().filter_map(formula).collect(), Vec::new());
            each_node(call, &mut |it| {
                if let Some(Slot::Column(index)) = Slot::of(it) {
                    references.push(index);
                }
            });
            all.push((references, partition));
        });
        all
    }

    /// The references whose values show in the result. A column that only chooses between others is none, unless there
    /// are no others: then the result is that column in another code.
    pub fn shown_references(&self) -> Vec<usize> {
        let [shown, recoded] = [false, true].map(|with_conditions| {
            let mut found = Vec::new();
            collect_shown(&mut Expr::clone(&self.tree), with_conditions, &mut found);
            found
        });
        if shown.is_empty() { recoded } else { shown }
    }
}

fn collect_shown(expr: &mut Expr, with_conditions: bool, found: &mut Vec<usize>) {
    if let Some(Slot::Column(index)) = Slot::of(expr) {
        return found.push(index);
    }
    let function = called(expr).unwrap_or_default();
    match expr {
        Expr::IsNull(_) | Expr::IsNotNull(_) => return,
        Expr::Function(_) if TOTALS.contains(&function.as_str()) => return,
        Expr::Function(call) => (call.filter, call.over) = (None, None),
        Expr::Case { conditions, else_result, .. } if !with_conditions => {
            let results = conditions.iter_mut().map(|it| &mut it.result).chain(else_result.as_deref_mut());
            return results.for_each(|result| collect_shown(result, false, found));
        }
        _ => {}
    }
    // The position of the argument that only chooses.
    let chooser = match function.as_str() {
        "if" if !with_conditions => Some(0),
        "arg_min" | "arg_max" | "min_by" | "max_by" => Some(1),
        _ => None,
    };
    let mut positions = 0..;
    _ = each_child(expr, |child| {
        if positions.next() != chooser {
            collect_shown(child, with_conditions, found);
        }
        Ok::<_, ()>(())
    });
}
