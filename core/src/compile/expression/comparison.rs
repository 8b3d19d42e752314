//! Comparisons that round neither side: of quotients, and of text with a number or date.

use sqlparser::ast::Expr;

use crate::compile::expression::arithmetic::{NARROW_DIGITS, Want, cast, steadied};
use crate::compile::expression::print::{Printer, Term, assemble};
use crate::compile::type_cache::Stop;
use crate::types::{DataType, Kind, MAX_DIGITS};

/// `'a' || b` starts as a literal does.
fn is_literal(sql: &str) -> bool {
    sql.starts_with('\'') && !sql.split('\'').step_by(2).any(|unquoted| unquoted.contains("||"))
}

impl Printer<'_> {
    pub(crate) fn comparison(&mut self, expr: &Expr) -> Result<Term, Stop> {
        let mut sides = self.children(expr, |_| Want::Compared)?;
        self.make_alike(&mut sides.iter_mut().collect::<Vec<_>>())?;
        let has_quotient = sides.iter().any(|side| side.sql.contains(" // "));
        let exact = assemble(expr, &sides.into_iter().map(|side| steadied(side, 0)).collect::<Vec<_>>());
        if !has_quotient {
            return Ok(Term::new(exact));
        }
        // A divisor of zero leaves the exact form NULL. DuckDB's own answer, from infinity, then stands.
        Ok(Term::new(format!("coalesce({exact}, {})", self.as_written(expr)?.sql)))
    }

    /// DuckDB compares text with a number or date by casting it to that type, so that `'2.6'` would equal 3.
    pub(crate) fn make_alike(&mut self, sides: &mut [&mut Term]) -> Result<(), Stop> {
        let type_of = |side: &&mut Term| match &side.data_type {
            Some(known) if known.is_text() && is_literal(&side.sql) => Ok(None),
            _ if side.sql.parse::<f64>().is_ok_and(f64::is_finite) => Ok(Some(DataType::reported("BIGINT"))),
            _ => self.type_of(side).map(Some),
        };
        let types: Vec<_> = sides.iter().map(type_of).collect();
        let types = types.into_iter().collect::<Result<Vec<_>, Stop>>()?;
        let finer = types.iter().flatten().find_map(|other| match (other.kind(), other.exact()) {
            (Kind::Date, _) => Some(DataType::reported("TIMESTAMP")),
            (_, Some((digits, scale))) => {
                Some(DataType::decimal(MAX_DIGITS, (MAX_DIGITS - (digits - scale)).min(NARROW_DIGITS).max(scale)))
            }
            _ => None,
        });
        for (side, own) in sides.iter_mut().zip(&types) {
            if let Some(finer) = finer.clone().filter(|_| own.as_ref().is_some_and(DataType::is_text)) {
                **side = cast(side, finer);
            }
        }
        Ok(())
    }
}
