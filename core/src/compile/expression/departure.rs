//! Where an expression means something else in a flow than in a query of DuckDB's.
//!
//! It is translated twice, once as usual and once word for word, and the two are compared. So any rewriting counts.

use sqlparser::ast::{BinaryOperator as Op, Expr, Ident};

use crate::compile::expression::arithmetic::Want;
use crate::compile::expression::json::is_extraction;
use crate::compile::expression::term::{Node, Term};
use crate::compile::expression::translate::Translator;
use crate::compile::type_cache::Stop;
use crate::diagnostic::Place;
use crate::expr::{called, each_child};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Departure {
    pub place: Place,
    /// What a flow does that DuckDB doesn't, with the part of the expression that it concerns.
    pub difference: String,
    /// The expression with each exact quotient and average cast to `DOUBLE`, which is what DuckDB makes of them.
    /// `None` if it has none.
    pub floating: Option<String>,
}

impl Translator<'_> {
    pub(crate) fn departure(&mut self, want: Want) -> Result<Option<Departure>, Stop> {
        let expression = &self.bound.expression;
        if !self.departs(&expression.tree, want)? {
            return Ok(None);
        }
        let part = self.innermost(&expression.tree)?;
        let text = expression.text_of(&part);
        let difference = match &part {
            _ if is_extraction(&part) => format!("keeps every digit of a number in `{text}`, and DuckDB may not"),
            Expr::Cast { .. } => format!("reads the value of `{text}` in its source's notation, and DuckDB doesn't"),
            Expr::BinaryOp { op: Op::Eq | Op::NotEq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq, .. }
            | Expr::Between { .. }
            | Expr::In { .. } => format!("compares the sides of `{text}` exactly, and DuckDB may round one"),
            _ => format!("computes `{text}` exactly, and DuckDB may round it"),
        };
        let (mut tree, mut has_quotients) = (Expr::clone(&expression.tree), false);
        self.float(&mut tree, &mut has_quotients)?;
        let floating = has_quotients.then(|| expression.text_of(&tree));
        Ok(Some(Departure { place: self.bound.place.clone(), difference, floating }))
    }

    fn departs(&mut self, expr: &Expr, want: Want) -> Result<bool, Stop> {
        let (usual, literal) = (self.term(expr, want)?, self.word_for_word(expr)?);
        Ok(usual != literal && self.unwidened(&usual)? != literal)
    }

    /// Without the casts that only make room for more digits. Those change no value that DuckDB can compute.
    fn unwidened(&mut self, term: &Term) -> Result<Term, Stop> {
        if let (Node::Cast(to), [value]) = (term.node(), term.children())
            && let Some(((_, to), (_, from))) = to.exact().zip(self.type_of(value)?.exact())
            && to == from
        {
            return self.unwidened(value);
        }
        let children: Vec<Term> = term.children().iter().map(|it| self.unwidened(it)).collect::<Result<_, _>>()?;
        Ok(term.with_children(children))
    }

    fn innermost(&mut self, expr: &Expr) -> Result<Expr, Stop> {
        if !matches!(expr, Expr::Lambda(_)) {
            for child in self.each(expr, |_, child, _| Ok(child.clone()))? {
                if self.departs(&child, Want::AsWritten)? {
                    return self.innermost(&child);
                }
            }
        }
        Ok(expr.clone())
    }

    fn float(&mut self, expr: &mut Expr, is_changed: &mut bool) -> Result<(), Stop> {
        if matches!(expr, Expr::Lambda(_)) {
            return Ok(());
        }
        let is_division = matches!(expr, Expr::BinaryOp { op: Op::Divide, .. });
        let operands = match called(expr).as_deref() {
            Some("avg" | "mean") => 1,
            _ if is_division => 2,
            _ => 0,
        };
        let mut is_exact = operands > 0;
        for operand in self.each(expr, |_, child, _| Ok(child.clone()))?.iter().take(operands) {
            let operand = self.word_for_word(operand)?;
            is_exact &= self.type_of(&operand)?.exact().is_some();
        }
        each_child(expr, |child| self.float(child, is_changed))?;
        if is_exact {
            *expr = Expr::Identifier(Ident::new(format!("CAST({} AS DOUBLE)", self.bound.expression.text_of(expr))));
            *is_changed = true;
        }
        Ok(())
    }
}
