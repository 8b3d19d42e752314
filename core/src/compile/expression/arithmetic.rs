//! Arithmetic on integers and decimals as it is done on paper.
//!
//! DuckDB divides and averages them as floating point, overflows a product at 18 digits, and rounds the branches of
//! a `CASE` to the coarsest when their types don't fit together. Each of those is rewritten here.

use sqlparser::ast::{BinaryOperator as Op, Expr, Function, UnaryOperator, Value};

use crate::compile::expression::json::is_extraction;
use crate::compile::expression::term::{Node, Precision, Term};
use crate::compile::expression::translate::Translator;
use crate::compile::type_cache::Stop;
use crate::expr::called;
use crate::types::{DataType, Kind, MAX_DIGITS};

/// DuckDB keeps a result in 64 bits, with this many digits, if both operands are kept so.
pub(crate) const NARROW_DIGITS: u8 = 18;
/// The places at which the error of several cut quotients is rounded away.
const TRUSTED_PLACES: u8 = 10;
/// Past these, too few digits would be left before the point, and floating point serves better.
const MAX_PRODUCT_SCALE: u8 = 24;
const MAX_DIVISOR_SCALE: u8 = 14;

/// What becomes of a value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Want {
    /// Text, floating point or some function's argument: a quotient keeps the type that DuckDB gives it.
    AsWritten,
    /// An exact number with this many places.
    Stored { places: u8 },
    /// One side of a comparison.
    Compared,
    /// An exact number, from arithmetic that may overflow.
    Narrow,
}

/// Of what is computed from these.
fn computed(terms: &[Term]) -> Precision {
    if terms.iter().all(|term| term.precision == Precision::Whole) { Precision::Whole } else { Precision::Drifted }
}

/// Products and quotients are kept as one fraction for as long as can be, so that `a / 3 * 3` is `a`.
struct Fraction {
    top: Term,
    bottom: Option<Term>,
}

/// Takes the drift out of a value that is about to be rounded to `places`, or compared.
pub(crate) fn steadied(term: Term, places: u8) -> Term {
    if term.precision == Precision::Drifted && places + 4 <= TRUSTED_PLACES {
        Term::call("round", [&term, &Term::number(TRUSTED_PLACES)])
    } else {
        term
    }
}

/// The type that holds all of these exactly, where DuckDB would choose one that doesn't.
pub(crate) fn common_decimal(types: &[DataType]) -> Option<DataType> {
    let sizes: Vec<(u8, u8)> = types.iter().map(DataType::exact).collect::<Option<_>>()?;
    let scale = sizes.iter().map(|(_, scale)| *scale).max()?;
    let is_tight = sizes.iter().any(|(digits, own)| digits - own + scale > MAX_DIGITS);
    (scale > 0 && is_tight).then(|| DataType::decimal(MAX_DIGITS, scale))
}

pub(crate) fn cast(term: &Term, to: DataType) -> Term {
    if term.data_type.as_ref() == Some(&to) { term.clone() } else { term.cast(&to) }
}

fn power_of_ten(exponent: u8) -> Term {
    Term::number(format!("1{}", "0".repeat(exponent.into())))
}

impl Translator<'_> {
    pub(crate) fn exactly(&mut self, expr: &Expr, want: Want) -> Result<Term, Stop> {
        match expr {
            _ if want == Want::Narrow => {
                let children = self.children(expr, |_| want)?;
                self.assembled(expr, &children)
            }
            _ if is_extraction(expr) => self.extraction(expr),
            Expr::BinaryOp { op: Op::Multiply | Op::Divide, .. } => {
                let fraction = self.fraction(expr, want)?;
                self.settled(fraction, want)
            }
            Expr::BinaryOp { op: Op::Plus | Op::Minus, .. } => self.sum(expr, want),
            Expr::BinaryOp { op: Op::Eq | Op::NotEq | Op::Lt | Op::LtEq | Op::Gt | Op::GtEq, .. }
            | Expr::Between { .. }
            | Expr::In { .. } => self.comparison(expr),
            Expr::BinaryOp { op: Op::StringConcat, .. } => self.concatenation(expr),
            Expr::Nested(_) | Expr::UnaryOp { op: UnaryOperator::Minus | UnaryOperator::Plus, .. } => {
                self.passing(expr, want, |_| true)
            }
            Expr::Case { operand, conditions, .. } => {
                let (first, pairs) = (usize::from(operand.is_some()), 2 * conditions.len());
                self.passing(expr, want, |i| i.checked_sub(first).is_some_and(|i| i % 2 == 1 || i == pairs))
            }
            Expr::Cast { data_type, .. } => {
                match data_type.to_string().parse::<DataType>().ok().and_then(|t| t.exact()) {
                    Some((_, places)) => self.rounding(expr, Want::Stored { places }, places),
                    None => self.as_written(expr),
                }
            }
            Expr::Ceil { .. } | Expr::Floor { .. } => self.rounding(expr, want, 0),
            Expr::Function(function) => self.function(expr, function, want),
            _ => self.as_written(expr),
        }
    }

    fn function(&mut self, expr: &Expr, function: &Function, want: Want) -> Result<Term, Stop> {
        match called(expr).unwrap_or_default().as_str() {
            "coalesce" | "ifnull" | "greatest" | "least" => self.passing(expr, want, |_| true),
            "if" => self.passing(expr, want, |index| index > 0),
            "abs" | "nullif" | "try" | "min" | "max" | "first" | "last" | "any_value" | "arg_min" | "arg_max"
            | "lag" | "lead" | "first_value" | "last_value" => self.passing(expr, want, |index| index == 0),
            "sum" => {
                let sum = self.passing(expr, want, |index| index == 0)?;
                let precision = computed(std::slice::from_ref(&sum));
                Ok(sum.with_precision(precision))
            }
            "round" | "trunc" | "ceiling" | "round_even" => {
                let numbers = self.each(expr, |_, argument, _| Ok(small_number(argument)))?;
                let places = numbers.get(1).copied().unwrap_or(Some(0));
                match (places.filter(|places| *places <= NARROW_DIGITS), want) {
                    (Some(places), Want::Compared) => self.rounding(expr, want, places),
                    (Some(places), Want::Stored { .. } | Want::Narrow) => {
                        self.rounding(expr, Want::Stored { places }, places)
                    }
                    (Some(places), Want::AsWritten) => self.rounded_float(expr, places),
                    (None, _) => self.as_written(expr),
                }
            }
            "avg" | "mean" if want != Want::AsWritten => self.average(expr, function, want),
            "median" | "quantile_cont" => {
                // DuckDB cuts the value between two decimals off at their own scale.
                let mut children = self.children(expr, |_| Want::AsWritten)?;
                if let Some(values) = children.first_mut()
                    && let Kind::Decimal { scale: scale @ ..=NARROW_DIGITS, .. } = self.type_of(values)?.kind()
                {
                    *values = cast(values, DataType::decimal(MAX_DIGITS, scale + 6));
                }
                self.assembled(expr, &children)
            }
            _ => self.as_written(expr),
        }
    }

    /// For an expression whose value is that of one of the children that `is_result`.
    fn passing(&mut self, expr: &Expr, want: Want, is_result: impl Fn(usize) -> bool) -> Result<Term, Stop> {
        let mut children = self.children(expr, |index| if is_result(index) { want } else { Want::AsWritten })?;
        let results = children.iter_mut().enumerate().filter(|(index, _)| is_result(*index));
        let mut results: Vec<&mut Term> =
            results.map(|(_, term)| term).filter(|term| !matches!(term.node(), Node::Null)).collect();
        let precision = results.iter().map(|term| term.precision).max().unwrap_or(Precision::Whole);
        if results.len() > 1 {
            let types = results.iter().map(|term| self.type_of(term)).collect::<Result<Vec<_>, _>>()?;
            if let Some(common) = common_decimal(&types) {
                results.iter_mut().for_each(|term| **term = cast(term, common.clone()));
            }
        }
        Ok(self.assembled(expr, &children)?.with_precision(precision))
    }

    /// For an expression that rounds its first child.
    fn rounding(&mut self, expr: &Expr, want: Want, places: u8) -> Result<Term, Stop> {
        let mut children = self.children(expr, |index| if index == 0 { want } else { Want::AsWritten })?;
        if let Some(value) = children.first_mut() {
            *value = steadied(value.clone(), places);
        }
        self.assembled(expr, &children)
    }

    /// `round(price / 2, 2)` has the digits that it would have on paper also on its way into text.
    fn rounded_float(&mut self, expr: &Expr, places: u8) -> Result<Term, Stop> {
        if self.is_fallback {
            return self.as_written(expr);
        }
        let (exact, written) = (self.rounding(expr, Want::Compared, places)?, self.fallback(expr)?);
        if exact == written {
            return Ok(written);
        }
        Ok(Term::call("coalesce", [&exact.cast(&DataType::reported("DOUBLE")), &written]))
    }

    fn sum(&mut self, expr: &Expr, want: Want) -> Result<Term, Stop> {
        let mut sides = self.children(expr, |_| want)?;
        if let [left, right] = &mut sides[..]
            && let Some([(a, a_scale), (b, b_scale)]) = self.sizes(left, right)?
        {
            let scale = a_scale.max(b_scale);
            if scale > 0 && a.max(b) <= NARROW_DIGITS && (a - a_scale).max(b - b_scale) + scale >= NARROW_DIGITS {
                *left = cast(left, DataType::decimal(MAX_DIGITS, a_scale));
            }
        }
        Ok(Term::around(expr, &sides).with_precision(computed(&sides)))
    }

    fn average(&mut self, expr: &Expr, function: &Function, want: Want) -> Result<Term, Stop> {
        let children = self.children(expr, |index| if index == 0 { want } else { Want::AsWritten })?;
        let Some(values) = children.first() else { return self.as_written(expr) };
        if self.type_of(values)?.exact().is_none() {
            return self.assembled(expr, &children);
        }
        let mut aggregate = |name: &str| {
            let name = vec![sqlparser::ast::Ident::new(name)].into();
            self.assembled(&Expr::Function(Function { name, ..function.clone() }), &children)
        };
        let top = aggregate("sum")?.with_precision(computed(&children));
        let bottom = aggregate("count")?;
        // With no values the sum is NULL, so the count of zero is never divided by.
        self.settled(Fraction { top, bottom: Some(bottom) }, Want::Compared)
    }

    /// The digits and scale of both, if both are exact numbers.
    fn sizes(&mut self, left: &Term, right: &Term) -> Result<Option<[(u8, u8); 2]>, Stop> {
        let (left, right) = (self.type_of(left), self.type_of(right));
        Ok(left?.exact().zip(right?.exact()).map(Into::into))
    }

    fn fraction(&mut self, expr: &Expr, want: Want) -> Result<Fraction, Stop> {
        let whole = |top: Term| Fraction { top, bottom: None };
        let (left, op, right) = match expr {
            Expr::BinaryOp { left, op: op @ (Op::Multiply | Op::Divide), right } => (left, op, right),
            Expr::Nested(inner) if matches!(**inner, Expr::BinaryOp { op: Op::Multiply | Op::Divide, .. }) => {
                let Fraction { top, bottom } = self.fraction(inner, want)?;
                return Ok(Fraction { top: top.bracketed(), bottom });
            }
            _ => return self.term(expr, want).map(whole),
        };
        let (left, right) = (self.fraction(left, want), self.fraction(right, want));
        let (left, right) = (left?, right?);
        let is_division = *op == Op::Divide;
        if (is_division && want == Want::AsWritten) || self.sizes(&left.top, &right.top)?.is_none() {
            let sides = [self.settled(left, want)?, self.settled(right, want)?];
            return Ok(whole(Term::around(expr, &sides)));
        }
        let right = match right.bottom.as_ref().is_some_and(Term::is_repetitive) && is_division {
            true => whole(self.settled(right, want)?),
            false => right,
        };
        let (top, bottom) = match (is_division, right) {
            (false, right) => (Some(right.top), right.bottom),
            (true, Fraction { top, bottom: None }) if reciprocal(&top).is_some() => (reciprocal(&top), None),
            (true, Fraction { top, bottom: None }) => (None, Some(top)),
            // In `a / (b / c)` a `c` of zero must still be divided by, so it stays in the divisor as well.
            (true, Fraction { top, bottom: Some(under) }) => {
                let zero = Term::number(0);
                let divisor = Term::case([[&under.op(Op::Eq, &zero), &zero]], Some(&top)).repeated();
                (Some(under), Some(divisor.with_precision(top.precision)))
            }
        };
        let is_rearranged = is_division || left.bottom.is_some() || bottom.is_some();
        let top = match top {
            Some(factor) => self.product(left.top, factor, is_rearranged)?,
            None => left.top,
        };
        let bottom = match (left.bottom, bottom) {
            (Some(a), Some(b)) => Some(self.product(a, b, true)?),
            (a, b) => a.or(b),
        };
        Ok(Fraction { top, bottom })
    }

    /// A product of integers that the user wrote keeps its type, which `date + days * 7` needs.
    fn product(&mut self, mut left: Term, right: Term, is_rearranged: bool) -> Result<Term, Stop> {
        let precision = computed(&[left.clone(), right.clone()]);
        if let Some([(a, a_scale), (b, b_scale)]) = self.sizes(&left, &right)? {
            let scale = a_scale + b_scale;
            let is_decimal =
                [&left, &right].iter().any(|t| self.type_of(t).is_ok_and(|t| matches!(t.kind(), Kind::Decimal { .. })));
            if scale > MAX_PRODUCT_SCALE && precision != Precision::Whole {
                left = cast(&left, DataType::reported("DOUBLE"));
            } else if (is_decimal && a.max(b) <= NARROW_DIGITS && a + b > NARROW_DIGITS)
                || (!is_decimal && is_rearranged)
            {
                left = cast(&left, DataType::decimal(MAX_DIGITS, a_scale));
            }
        }
        Ok(left.op(Op::Multiply, &right).with_precision(precision))
    }

    /// Divides at last, as whole numbers of the smallest unit.
    fn settled(&mut self, Fraction { top, bottom }: Fraction, want: Want) -> Result<Term, Stop> {
        let Some(bottom) = bottom else { return Ok(top) };
        let sizes = self.sizes(&top, &bottom)?.filter(|[_, (_, scale)]| *scale <= MAX_DIVISOR_SCALE);
        let Some([(_, top_scale), (_, bottom_scale)]) = sizes else {
            return Ok(top.bracketed().op(Op::Divide, &bottom.bracketed()).bracketed());
        };
        let wanted = if let Want::Stored { places } = want { places + 1 } else { 0 };
        // This leaves 18 digits before the point in the dividend, unless the divisor has over 8 places.
        let scale = (20 - bottom_scale)
            .clamp(12, 18)
            .max(wanted)
            .max(top_scale.saturating_sub(bottom_scale))
            .min(37 - bottom_scale);
        let shift = power_of_ten((scale + bottom_scale).saturating_sub(top_scale));
        let unit = Term::number(format!(".{}1", "0".repeat(usize::from(scale - 1))));
        let quotient = |top: &Term, bottom: &Term| {
            let mut whole =
                units(top, top_scale).op(Op::Multiply, &shift).op(Op::DuckIntegerDivide, &units(bottom, bottom_scale));
            // A dividend with 38 places has one more than the quotient can.
            if top_scale > scale + bottom_scale {
                whole = whole.op(Op::DuckIntegerDivide, &power_of_ten(1));
            }
            whole.exact_quotient().cast(&DataType::decimal(MAX_DIGITS, 0)).op(Op::Multiply, &unit)
        };
        let data_type = DataType::decimal(MAX_DIGITS, scale);
        let term = if want == Want::Compared || bottom.magnitude().is_some_and(|number| number != 0.0) {
            quotient(&top, &bottom).bracketed()
        } else {
            let failure = Term::new(Node::DivisionByZero, []).typed(data_type.clone());
            let by_zero = |top: &Term, bottom: &Term| {
                bottom.op(Op::Eq, &Term::number(0)).op(Op::And, &top.under(Node::IsNotNull)).bracketed()
            };
            if self.hazards.branches == 0 {
                self.hazards.zero_divisors.push(by_zero(&top, &bottom));
            }
            Term::repeating(&[top.clone(), bottom.clone()], |sides| {
                Term::case([[&by_zero(&sides[0], &sides[1]), &failure]], Some(&quotient(&sides[0], &sides[1])))
            })
        };
        Ok(term.typed(data_type).with_precision(computed(&[top, bottom]).max(Precision::Cut)))
    }
}

fn small_number(expr: &Expr) -> Option<u8> {
    let Expr::Value(value) = expr else { return None };
    let Value::Number(digits, _) = &value.value else { return None };
    digits.parse().ok()
}

/// A number without its point: 1.15 is 115.
fn units(term: &Term, scale: u8) -> Term {
    let integer = DataType::reported("HUGEINT");
    if scale == 0 {
        return term.cast(&integer);
    }
    // Multiplying would be slower, and leave fewer digits before the point.
    Term::call("replace", [&term.cast(&DataType::text()), &Term::text("."), &Term::text("")]).cast(&integer)
}

/// Dividing by 2, 100 and their like is multiplying by a short decimal, which is quicker and easier to read.
fn reciprocal(divisor: &Term) -> Option<Term> {
    let Node::Number(digits) = divisor.node() else { return None };
    let divisor: u32 = digits.strip_suffix(".0").unwrap_or(digits).parse().ok().filter(|divisor| *divisor > 1)?;
    let places = (1..=4).find(|places| 10_u32.pow(*places).is_multiple_of(divisor))?;
    Some(Term::number(format!("0.{:0width$}", 10_u32.pow(places) / divisor, width = places as usize)))
}
