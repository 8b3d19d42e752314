//! A bound expression as a [`Term`].

use sqlparser::ast::Expr;

use crate::compile::convert;
use crate::compile::expression::arithmetic::Want;
use crate::compile::expression::notation::Notations;
use crate::compile::expression::risk::{Call, Hazards, Hoisted};
use crate::compile::expression::term::{Node, Term};
use crate::compile::field::{Field, field_name, stand_in};
use crate::compile::type_cache::{Stop, TypeCache, TypeQuery};
use crate::expr::{Clock, Slot, each_child};
use crate::flow::{Bound, ColumnUse, Flow, Variable};
use crate::sql::{Cause, SqlError, names};
use crate::types::{DataType, Kind};

/// Exact arithmetic repeats its operands, so an expression of a fair size could otherwise print without end.
const MAX_PRINTED_BYTES: usize = 32 << 20;

pub(crate) struct Translator<'a> {
    flow: &'a Flow,
    pub notations: Notations<'a>,
    pub bound: &'a Bound,
    /// One for each of the expression's columns, and then those that were hoisted.
    pub fields: Vec<Field>,
    /// Where aggregates and window functions go, if they are to be computed ahead.
    pub hoisted: Option<&'a mut Vec<Hoisted>>,
    pub hazards: Hazards,
    /// Of the function whose arguments were translated last.
    pub call: Call,
    cache: &'a TypeCache,
    queries: &'a mut Vec<TypeQuery>,
    /// The sizes of all terms so far.
    size: usize,
    /// Its parameters have no type outside it, so no type query can be about a part of a lambda.
    in_lambda: bool,
    /// This is the form that stands where the exact one is NULL. Its parts have no two forms, which would double at each level.
    pub is_fallback: bool,
}

impl<'a> Translator<'a> {
    pub fn new(
        notations: Notations<'a>,
        bound: &'a Bound,
        fields: &[Field],
        hoisted: Option<&'a mut Vec<Hoisted>>,
        cache: &'a TypeCache,
        queries: &'a mut Vec<TypeQuery>,
    ) -> Result<Self, Stop> {
        let field = |used: &ColumnUse| {
            let name = field_name(used);
            fields.iter().find(|field| field.name == name).cloned()
        };
        let fields = bound.columns.iter().map(field).collect::<Option<_>>().ok_or(Stop::Waiting)?;
        Ok(Self {
            flow: notations.flow,
            notations,
            bound,
            fields,
            hoisted,
            hazards: Hazards::default(),
            call: Call::default(),
            cache,
            queries,
            size: 0,
            in_lambda: false,
            is_fallback: false,
        })
    }

    pub fn type_of(&mut self, term: &Term) -> Result<DataType, Stop> {
        if let Some(known) = &term.data_type {
            return Ok(known.clone());
        }
        check_size(term.size())?;
        let mut fields: Vec<&Field> = self.fields.iter().collect();
        fields.sort_by_key(|field| &field.name);
        fields.dedup();
        // Grouping by every column lets any mix of aggregates and plain columns bind.
        let from = match &fields[..] {
            [] => String::new(),
            _ => format!(
                " FROM ({}) GROUP BY {}",
                stand_in(fields.iter().copied()),
                names(fields.iter().map(|f| &f.name))
            ),
        };
        self.cache.get(TypeQuery::Type(format!("SELECT {term}{from}")), self.queries).map(DataType::reported)
    }

    pub fn term(&mut self, expr: &Expr, want: Want) -> Result<Term, Stop> {
        let term = match Slot::of(expr) {
            Some(slot) => self.slot(slot)?,
            None if self.in_lambda => self.as_written(expr)?,
            None => self.exactly(expr, want)?,
        };
        self.size = self.size.saturating_add(term.size());
        check_size(self.size)?;
        Ok(term)
    }

    /// The expression as the user wrote it, with no demands on what is inside.
    pub fn as_written(&mut self, expr: &Expr) -> Result<Term, Stop> {
        let was_in_lambda = self.in_lambda;
        self.in_lambda |= matches!(expr, Expr::Lambda(_));
        let children = self.children(expr, |_| Want::AsWritten);
        self.in_lambda = was_in_lambda;
        self.assembled(expr, &children?)
    }

    /// With nothing in it rewritten, as inside a lambda.
    pub fn word_for_word(&mut self, expr: &Expr) -> Result<Term, Stop> {
        let was_in_lambda = std::mem::replace(&mut self.in_lambda, true);
        let term = self.term(expr, Want::AsWritten);
        self.in_lambda = was_in_lambda;
        term
    }

    pub fn fallback(&mut self, expr: &Expr) -> Result<Term, Stop> {
        self.is_fallback = true;
        let term = self.as_written(expr);
        self.is_fallback = false;
        term
    }

    /// Text joined to text is text, which spares a type query for each keystroke in a literal.
    pub fn concatenation(&mut self, expr: &Expr) -> Result<Term, Stop> {
        let sides = self.children(expr, |_| Want::AsWritten)?;
        let is_text = sides.iter().all(|side| side.data_type == Some(DataType::text()));
        let joined = self.assembled(expr, &sides)?;
        Ok(if is_text { joined.typed(DataType::text()) } else { joined })
    }

    /// What a cast must be given in place of its child, where it would misread that.
    pub fn cast_value(&mut self, expr: &Expr, children: &[Term]) -> Result<Option<Term>, Stop> {
        let (Expr::Cast { expr: inner, data_type, .. }, [value], false) = (expr, children, self.in_lambda) else {
            return Ok(None);
        };
        let Ok(to) = data_type.to_string().parse::<DataType>() else { return Ok(None) };
        let notation = self.notations.of(self.bound, inner);
        let is_decimal = matches!(to.kind(), Kind::Decimal { .. });
        if notation.is_none() && !is_decimal {
            return Ok(None);
        }
        Ok(match (self.type_of(value)?.kind(), notation) {
            (Kind::Text { .. }, Some(notation)) => Some(convert::respelt(value, &to, &notation)),
            // From JSON, the cast would go by way of floating point.
            (Kind::Json, _) if is_decimal => {
                let text = Term::call("trim", [&value.bracketed().cast(&DataType::text()), &Term::text("\"")]);
                Some(Term::call("nullif", [&text, &Term::text("null")]))
            }
            _ => None,
        })
    }

    pub fn each<T>(
        &mut self,
        expr: &Expr,
        translate: impl Fn(&mut Self, &Expr, usize) -> Result<T, Stop>,
    ) -> Result<Vec<T>, Stop> {
        let mut all = Vec::new();
        each_child(&mut expr.clone(), |child| translate(self, child, all.len()).map(|one| all.push(one)))?;
        Ok(all)
    }

    fn slot(&mut self, slot: Slot) -> Result<Term, Stop> {
        Ok(match slot {
            Slot::Column(index) => {
                let (field, path) = (self.fields[index].clone(), &self.bound.columns[index].fields);
                self.note_input(&field);
                let column = Term::column(&field.name);
                if path.is_empty() {
                    column.typed(field.data_type.stored()).with_precision(field.precision)
                } else {
                    path.iter().fold(column.bracketed(), |parent, name| parent.under(Node::Member(name.clone())))
                }
            }
            Slot::Variable(index) => variable(&self.flow.variables[self.bound.variables[index]]),
            Slot::Clock(which) => clock(self.flow, which),
        })
    }
}

fn check_size(bytes: usize) -> Result<(), Stop> {
    if bytes > MAX_PRINTED_BYTES {
        let message = "this expression is too complex: split it over a reusable step".to_owned();
        return Err(Stop::Refused(SqlError::new(Cause::Other, message)));
    }
    Ok(())
}

pub(crate) fn variable(variable: &Variable) -> Term {
    convert::literal(variable.value.as_deref(), &variable.data_type).typed(variable.data_type.stored())
}

pub(crate) fn clock(flow: &Flow, clock: Clock) -> Term {
    let (name, text) = match clock {
        Clock::Date => ("DATE", flow.instant.date_naive().to_string()),
        Clock::Local => ("TIMESTAMP", flow.instant.naive_local().to_string()),
        Clock::Zoned => ("TIMESTAMPTZ", flow.instant.to_rfc3339()),
    };
    Term::new(Node::Moment(name, text), []).typed(DataType::reported(name))
}
