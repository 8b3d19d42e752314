//! A bound expression as SQL.

use sqlparser::ast::{Expr, Ident, UnaryOperator, Value};

use crate::compile::convert;
use crate::compile::expression::arithmetic::{Precision, Want};
use crate::compile::expression::risk::{Call, Hazards, Hoisted};
use crate::compile::type_cache::{Stop, TypeCache, TypeQuery};
use crate::expr::{Clock, Slot, each_child};
use crate::flow::{Bound, ColumnUse, Flow, Variable};
use crate::project::Datastore;
use crate::sql::{Name, Text, joined, names};
use crate::types::DataType;

/// Exact arithmetic repeats its operands, so an expression of a fair size could otherwise print without end.
const MAX_PRINTED_BYTES: usize = 32 << 20;

/// A column of a relation.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Field {
    pub name: String,
    pub data_type: DataType,
    pub precision: Precision,
    /// The hidden columns that say why its value is unknown, if it is.
    pub errors: Vec<String>,
}

impl Field {
    pub fn new(name: &str, data_type: &DataType) -> Self {
        Self { name: name.to_owned(), data_type: data_type.stored(), precision: Precision::Whole, errors: Vec::new() }
    }

    pub fn all_of(datastore: &Datastore) -> Vec<Self> {
        datastore.columns.iter().map(|(name, column)| Self::new(name, &column.data_type)).collect()
    }
}

/// A source's column is called `alias.column` from its source on, so every name is unique without a table's.
pub(crate) fn field_name(used: &ColumnUse) -> String {
    match &used.alias {
        Some(alias) => format!("{alias}.{}", used.column),
        None => used.column.clone(),
    }
}

/// A printed part of an expression.
#[derive(Clone)]
pub(crate) struct Term {
    pub sql: String,
    /// Where it is known without asking.
    pub data_type: Option<DataType>,
    pub precision: Precision,
}

impl Term {
    pub fn new(sql: String) -> Self {
        Self { sql, data_type: None, precision: Precision::Whole }
    }

    pub fn typed(sql: String, data_type: DataType) -> Self {
        Self { data_type: Some(data_type), ..Self::new(sql) }
    }
}

pub(crate) struct Printer<'a> {
    flow: &'a Flow,
    pub bound: &'a Bound,
    /// One for each of the expression's columns, and then those that were hoisted.
    pub fields: Vec<Field>,
    /// Where aggregates and window functions go, if they are to be computed ahead.
    pub hoisted: Option<&'a mut Vec<Hoisted>>,
    pub hazards: Hazards,
    /// Of the function whose arguments were printed last.
    pub call: Call,
    answers: &'a TypeCache,
    questions: &'a mut Vec<TypeQuery>,
    printed: usize,
    /// Its parameters have no type outside it, so nothing in a lambda can be asked about.
    in_lambda: bool,
}

impl<'a> Printer<'a> {
    pub fn new(
        flow: &'a Flow,
        bound: &'a Bound,
        fields: &[Field],
        hoisted: Option<&'a mut Vec<Hoisted>>,
        answers: &'a TypeCache,
        questions: &'a mut Vec<TypeQuery>,
    ) -> Result<Self, Stop> {
        let field = |used: &ColumnUse| {
            let name = field_name(used);
            fields.iter().find(|field| field.name == name).cloned()
        };
        let fields = bound.columns.iter().map(field).collect::<Option<_>>().ok_or(Stop::Waiting)?;
        Ok(Self {
            flow,
            bound,
            fields,
            hoisted,
            hazards: Hazards::default(),
            call: Call::default(),
            answers,
            questions,
            printed: 0,
            in_lambda: false,
        })
    }

    pub fn type_of(&mut self, term: &Term) -> Result<DataType, Stop> {
        if let Some(known) = &term.data_type {
            return Ok(known.clone());
        }
        if term.sql.parse::<u16>().is_ok() {
            return Ok(DataType::reported("INTEGER"));
        }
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
        let question = TypeQuery::Type(format!("SELECT {}{from}", term.sql));
        self.answers.ask(question, self.questions).map(DataType::reported)
    }

    pub fn term(&mut self, expr: &Expr, want: Want) -> Result<Term, Stop> {
        let term = match Slot::of(expr) {
            Some(slot) => self.slot(slot)?,
            None if self.in_lambda => self.as_written(expr)?,
            None => self.exactly(expr, want)?,
        };
        self.printed += term.sql.len();
        if self.printed > MAX_PRINTED_BYTES {
            return Err(Stop::Refused("this expression is too complex: split it over a reusable step".to_owned()));
        }
        Ok(term)
    }

    /// The expression as the user wrote it, with no demands on what is inside.
    pub fn as_written(&mut self, expr: &Expr) -> Result<Term, Stop> {
        if let Expr::Value(value) = expr
            && let Value::SingleQuotedString(text) = &value.value
        {
            return Ok(Term::typed(Text(text).to_string(), DataType::text()));
        }
        let was_in_lambda = self.in_lambda;
        self.in_lambda |= matches!(expr, Expr::Lambda(_));
        let children = self.children(expr, |_| Want::AsWritten);
        self.in_lambda = was_in_lambda;
        self.assembled(expr, &children?)
    }

    /// Text joined to text is text, which spares a question to DuckDB for each keystroke in a literal.
    pub fn concatenation(&mut self, expr: &Expr) -> Result<Term, Stop> {
        let sides = self.children(expr, |_| Want::AsWritten)?;
        let is_text = sides.iter().all(|side| side.data_type == Some(DataType::text()));
        Ok(Term { data_type: is_text.then(DataType::text), ..self.assembled(expr, &sides)? })
    }

    pub fn each<T>(
        &mut self,
        expr: &Expr,
        print: impl Fn(&mut Self, &Expr, usize) -> Result<T, Stop>,
    ) -> Result<Vec<T>, Stop> {
        let mut printed = Vec::new();
        each_child(&mut expr.clone(), |child| print(self, child, printed.len()).map(|one| printed.push(one)))?;
        Ok(printed)
    }

    fn slot(&mut self, slot: Slot) -> Result<Term, Stop> {
        Ok(match slot {
            Slot::Column(index) => {
                let (field, path) = (self.fields[index].clone(), &self.bound.columns[index].fields);
                self.note_input(&field);
                let name = Name(&field.name).to_string();
                match &path[..] {
                    [] => Term { precision: field.precision, ..Term::typed(name, field.data_type.stored()) },
                    _ => Term::new(format!("({name}).{}", joined(path.iter().map(|part| Name(part)), "."))),
                }
            }
            Slot::Variable(index) => variable(&self.flow.variables[self.bound.variables[index]]),
            Slot::Clock(which) => clock(self.flow, which),
        })
    }
}

pub(crate) fn variable(variable: &Variable) -> Term {
    Term::typed(convert::literal(variable.value.as_deref(), &variable.data_type), variable.data_type.stored())
}

pub(crate) fn clock(flow: &Flow, clock: Clock) -> Term {
    let (name, text) = match clock {
        Clock::Date => ("DATE", flow.instant.date_naive().to_string()),
        Clock::Local => ("TIMESTAMP", flow.instant.naive_local().to_string()),
        Clock::Zoned => ("TIMESTAMPTZ", flow.instant.to_rfc3339()),
    };
    Term::typed(format!("{name} {}", Text(&text)), DataType::reported(name))
}

/// Prints one level of an expression around children that are printed already. It adds no brackets, so DuckDB reads
/// the operators in the order in which the user wrote them.
pub(crate) fn assemble(expr: &Expr, children: &[Term]) -> String {
    // Without the space, `- -1` would start a comment, and `-~1` would be one unknown operator.
    if let (
        Expr::UnaryOp { op: op @ (UnaryOperator::Minus | UnaryOperator::Plus | UnaryOperator::BitwiseNot), .. },
        [operand],
    ) = (expr, children)
        && operand.sql.starts_with(['-', '+', '~'])
    {
        return format!("{op} {}", operand.sql);
    }
    let (mut expr, mut children) = (expr.clone(), children.iter());
    let _: Result<(), ()> = each_child(&mut expr, |child| {
        *child = Expr::Identifier(Ident::new(&children.next().ok_or(())?.sql));
        Ok(())
    });
    expr.to_string()
}

/// One row of NULLs in these types.
pub(crate) fn stand_in<'a>(fields: impl IntoIterator<Item = &'a Field>) -> String {
    let nulls = fields.into_iter().map(|field| format!("NULL::{} AS {}", field.data_type, Name(&field.name)));
    match joined(nulls, ", ") {
        nulls if nulls.is_empty() => "SELECT NULL".to_owned(),
        nulls => format!("SELECT {nulls}"),
    }
}
