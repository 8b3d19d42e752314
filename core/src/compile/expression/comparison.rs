//! Comparisons that round neither side: of quotients, and of text with a number or date.

use sqlparser::ast::Expr;

use crate::compile::convert::respelt;
use crate::compile::expression::arithmetic::{NARROW_DIGITS, Want, cast, steadied};
use crate::compile::expression::term::{Node, Term};
use crate::compile::expression::translate::Translator;
use crate::compile::type_cache::Stop;
use crate::sql::Text;
use crate::types::{DataType, Kind, MAX_DIGITS};

impl Translator<'_> {
    pub(crate) fn comparison(&mut self, expr: &Expr) -> Result<Term, Stop> {
        let want = if self.is_fallback { Want::AsWritten } else { Want::Compared };
        let mut sides = self.children(expr, |_| want)?;
        self.respell(expr, &mut sides)?;
        self.make_alike(&mut sides.iter_mut().collect::<Vec<_>>())?;
        let exact = Term::around(expr, &sides.into_iter().map(|side| steadied(side, 0)).collect::<Vec<_>>());
        if !exact.has_exact_quotient() || self.is_fallback {
            return Ok(exact);
        }
        // A divisor of zero leaves the exact form NULL. DuckDB's own result, from infinity, then stands.
        Ok(Term::call("coalesce", [&exact, &self.fallback(expr)?]))
    }

    /// A file's text is compared with a number or date in that file's notation.
    fn respell(&mut self, expr: &Expr, sides: &mut [Term]) -> Result<(), Stop> {
        let notations = self.each(expr, |translator, side, _| Ok(translator.notations.of(translator.bound, side)))?;
        if notations.iter().all(Option::is_none) {
            return Ok(());
        }
        let given = sides.iter().filter(|side| !matches!(side.node(), Node::Null));
        let types = given.map(|side| self.type_of(side)).collect::<Result<Vec<_>, _>>()?;
        let Some(to) = types.iter().find(|it| it.is_number() || it.kind().is_time()) else { return Ok(()) };
        for (side, notation) in sides.iter_mut().zip(notations) {
            if let Some(notation) = notation
                && self.type_of(side)?.is_text()
            {
                *side = respelt(side, to, &notation);
            }
        }
        Ok(())
    }

    /// DuckDB compares text with a number or date by casting it to that type, so that `'2.6'` would equal 3.
    pub(crate) fn make_alike(&mut self, sides: &mut [&mut Term]) -> Result<(), Stop> {
        let type_of = |side: &&mut Term| match side.node() {
            Node::Null => Ok(None),
            Node::Text(text) if Text(text).is_literal() => Ok(None),
            _ if side.magnitude().is_some() => Ok(Some(DataType::reported("BIGINT"))),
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
