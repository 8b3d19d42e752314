//! An expression as a typed tree. Its `Display` is the only way in which it becomes SQL.

use std::fmt::{self, Display, Formatter};
use std::rc::Rc;

use sqlparser::ast::{BinaryOperator as Op, Expr, Ident, UnaryOperator, Value};

use crate::expr::each_child;
use crate::sql::{HIDDEN, Name, Text};
use crate::types::DataType;

const DIVISION_BY_ZERO: &str = "division by zero";
/// Up to this depth, repeating an operand is quicker than naming it.
const MAX_REPETITIONS: u8 = 2;

/// Printing adds no brackets, so DuckDB reads the operators in the order in which the user wrote them.
#[derive(Clone)]
pub(crate) struct Term {
    node: Rc<Node>,
    children: Rc<[Term]>,
    /// About how many bytes it prints. A shared child counts each time.
    size: usize,
    has_exact_quotient: bool,
    /// How many of the levels on any way down [repeat](Term::repeating) an operand.
    repetitions: u8,
    /// Where it is known without a type query.
    pub data_type: Option<DataType>,
    pub precision: Precision,
}

/// One level of a [`Term`].
pub(crate) enum Node {
    Column(String),
    Null,
    /// Without a sign.
    Number(String),
    Text(String),
    /// A date or time, by the name of its type and its text.
    Moment(&'static str, String),
    /// A field of a struct.
    Member(String),
    Cast(DataType),
    TryCast(DataType),
    Call(&'static str),
    List,
    Brackets,
    Sign(UnaryOperator),
    /// It stands between each child and the next.
    Operator(Op),
    IsNull,
    IsNotNull,
    /// Each condition and its value, and then any value for `ELSE`.
    Case,
    /// Fails the statement. It stands beside an exact quotient.
    DivisionByZero,
    /// Computes its first child once, for the [`Node::Operand`] of this number in its second.
    Let(usize),
    Operand(usize),
    /// Any other node of the user's, with NULL in place of each child.
    Written(Box<Expr>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Precision {
    Whole,
    /// A quotient, cut off far enough down that rounding it gives what rounding the true value would.
    Cut,
    /// Computed from cut quotients, so that `1/3 + 1/6` is a hair under a half.
    Drifted,
}

impl Term {
    pub fn new(node: Node, children: impl IntoIterator<Item = Term>) -> Self {
        let children: Rc<[Term]> = children.into_iter().collect();
        let own_size = fmt::from_fn(|f| node.write(f, &vec![""; children.len()])).to_string().len();
        Self {
            size: children.iter().fold(own_size, |size, child| size.saturating_add(child.size)),
            has_exact_quotient: children.iter().any(Self::has_exact_quotient),
            repetitions: children.iter().map(|child| child.repetitions).max().unwrap_or(0),
            node: node.into(),
            children,
            data_type: None,
            precision: Precision::Whole,
        }
    }

    /// One level of the user's expression around these children.
    pub fn around(expr: &Expr, children: &[Term]) -> Self {
        let node = match expr {
            Expr::Value(value) => match &value.value {
                Value::SingleQuotedString(text) => return Self::text(text),
                Value::Number(digits, false) => return Self::number(digits),
                Value::Null => Node::Null,
                _ => Node::Written(expr.clone().into()),
            },
            Expr::Nested(_) => Node::Brackets,
            Expr::UnaryOp { op: op @ (UnaryOperator::Minus | UnaryOperator::Plus), .. } => Node::Sign(*op),
            Expr::BinaryOp { op, .. } => Node::Operator(op.clone()),
            _ => Node::Written(with_children(expr, || Expr::value(Value::Null)).into()),
        };
        match repeated_children(expr).min(children.len()) {
            0 => Self::new(node, children.iter().cloned()),
            count => Self::repeating(&children[..count], |first| {
                Self::new(node, first.iter().chain(&children[count..]).cloned())
            }),
        }
    }

    /// For a term that has its operands more than once, as it prints or as DuckDB expands it. Nested, that would multiply
    /// the work at each level. So an operand that is [repetitive](Term::is_repetitive) itself is computed once, and named.
    pub fn repeating(operands: &[Term], build: impl FnOnce(&[Term]) -> Term) -> Self {
        let name = |(number, operand): (usize, &Term)| match operand.is_repetitive() {
            true => Self { data_type: operand.data_type.clone(), ..Self::new(Node::Operand(number), []) },
            false => operand.clone(),
        };
        let body = build(&operands.iter().enumerate().map(name).collect::<Vec<_>>());
        let named = operands.iter().enumerate().filter(|(_, operand)| operand.is_repetitive());
        named.fold(body, |body, (number, operand)| Self::new(Node::Let(number), [operand.clone(), body])).repeated()
    }

    /// Notes that it repeats an operand.
    pub fn repeated(self) -> Self {
        Self { repetitions: self.repetitions.saturating_add(1), ..self }
    }

    pub fn is_repetitive(&self) -> bool {
        self.repetitions >= MAX_REPETITIONS
    }

    pub fn column(name: &str) -> Self {
        Self::new(Node::Column(name.to_owned()), [])
    }

    /// SQL that stands for a column, and needs no brackets.
    pub fn verbatim(sql: &str) -> Self {
        Self::new(Node::Written(Expr::Identifier(Ident::new(sql)).into()), [])
    }

    pub fn null() -> Self {
        Self::new(Node::Null, [])
    }

    pub fn number(digits: impl Display) -> Self {
        let digits = digits.to_string();
        let data_type = digits.parse::<u16>().is_ok().then(|| DataType::reported("INTEGER"));
        Self { data_type, ..Self::new(Node::Number(digits), []) }
    }

    pub fn text(text: &str) -> Self {
        Self::new(Node::Text(text.to_owned()), []).typed(DataType::text())
    }

    pub fn call<const N: usize>(function: &'static str, arguments: [&Term; N]) -> Self {
        Self::new(Node::Call(function), arguments.map(Self::clone))
    }

    pub fn case<const N: usize>(branches: [[&Term; 2]; N], otherwise: Option<&Term>) -> Self {
        Self::new(Node::Case, branches.into_iter().flatten().chain(otherwise).cloned())
    }

    /// NULL where the condition doesn't hold.
    pub fn only_if(&self, condition: &Term) -> Self {
        Self::case([[condition, self]], None)
    }

    pub fn under(&self, node: Node) -> Self {
        Self::new(node, [self.clone()])
    }

    pub fn op(&self, op: Op, right: &Term) -> Self {
        Self::new(Node::Operator(op), [self.clone(), right.clone()])
    }

    pub fn bracketed(&self) -> Self {
        Self { data_type: self.data_type.clone(), precision: self.precision, ..self.under(Node::Brackets) }
    }

    pub fn cast(&self, to: &DataType) -> Self {
        self.under(Node::Cast(to.clone())).typed(to.stored()).with_precision(self.precision)
    }

    pub fn try_cast(&self, to: &DataType) -> Self {
        self.under(Node::TryCast(to.clone())).typed(to.stored())
    }

    pub fn typed(self, data_type: DataType) -> Self {
        Self { data_type: Some(data_type), ..self }
    }

    pub fn with_precision(self, precision: Precision) -> Self {
        Self { precision, ..self }
    }

    /// Marks the division that stands for the user's `/`.
    pub fn exact_quotient(self) -> Self {
        Self { has_exact_quotient: true, ..self }
    }

    /// Whether there is one anywhere in it.
    pub fn has_exact_quotient(&self) -> bool {
        self.has_exact_quotient
    }

    /// As it must be inside `try`, which refuses `error`: a division by zero is a cast that fails.
    pub fn catchable(&self) -> Self {
        match (self.node(), &self.data_type) {
            (Node::DivisionByZero, Some(data_type)) => Self::text(DIVISION_BY_ZERO).cast(data_type),
            _ if self.has_exact_quotient => {
                Self { children: self.children.iter().map(Self::catchable).collect(), ..self.clone() }
            }
            _ => self.clone(),
        }
    }

    /// The same node over other children.
    pub fn with_children(&self, children: Vec<Term>) -> Self {
        let size = |children: &[Term]| children.iter().map(Term::size).sum::<usize>();
        Self { size: self.size - size(&self.children) + size(&children), children: children.into(), ..self.clone() }
    }

    pub fn size(&self) -> usize {
        self.size
    }

    pub fn node(&self) -> &Node {
        &self.node
    }

    pub fn children(&self) -> &[Term] {
        &self.children
    }

    pub fn is_column(&self) -> bool {
        matches!(*self.node, Node::Column(_))
    }

    pub fn is_call_of(&self, function: &str) -> bool {
        match self.node() {
            Node::Call(name) => *name == function,
            Node::Written(expr) => crate::expr::called(expr).is_some_and(|name| name == function),
            _ => false,
        }
    }

    /// The value of a numeric literal without its sign.
    pub fn magnitude(&self) -> Option<f64> {
        match (self.node(), self.children()) {
            (Node::Number(digits), _) => digits.parse().ok().filter(|number: &f64| number.is_finite()),
            (Node::Sign(_), [number]) => number.magnitude(),
            _ => None,
        }
    }
}

/// Terms are equal if they print alike. Comparing the parser's nodes would put code for every kind of SQL statement
/// into the designer.
impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        self.size == other.size && self.to_string() == other.to_string()
    }
}

impl Display for Term {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match (self.node(), self.children()) {
            // Without the space, `- -1` would start a comment, and `-~1` would be one unknown operator.
            (Node::Sign(sign), [operand]) if !matches!(operand.node(), Node::Number(_) | Node::Column(_)) => {
                write!(f, "{sign} {operand}")
            }
            (node, children) => node.write(f, children),
        }
    }
}

impl Node {
    fn write(&self, f: &mut Formatter<'_>, children: &[impl Display]) -> fmt::Result {
        let all = separated(children, ", ");
        match self {
            Self::Column(name) => Name(name).fmt(f),
            Self::Null => f.write_str("NULL"),
            Self::Number(digits) => f.write_str(digits),
            Self::Text(text) => Text(text).fmt(f),
            Self::Moment(name, text) => write!(f, "{name} {}", Text(text)),
            Self::Member(name) => write!(f, "{all}.{}", Name(name)),
            Self::Cast(to) => write!(f, "CAST({all} AS {to})"),
            Self::TryCast(to) => write!(f, "TRY_CAST({all} AS {to})"),
            Self::Call(name) => write!(f, "{name}({all})"),
            Self::List => write!(f, "[{all}]"),
            Self::Brackets => write!(f, "({all})"),
            Self::Sign(sign) => write!(f, "{sign}{all}"),
            Self::Operator(op) => separated(children, format_args!(" {op} ")).fmt(f),
            Self::IsNull => write!(f, "{all} IS NULL"),
            Self::IsNotNull => write!(f, "{all} IS NOT NULL"),
            Self::DivisionByZero => write!(f, "error({})", Text(DIVISION_BY_ZERO)),
            Self::Let(number) => match children {
                [operand, body] => write!(f, "list_transform([{operand}], lambda \"{HIDDEN} {number}\": {body})[1]"),
                _ => Err(fmt::Error),
            },
            Self::Operand(number) => write!(f, "\"{HIDDEN} {number}\""),
            Self::Case => {
                let (branches, otherwise) = children.as_chunks();
                let branches =
                    branches.iter().map(|[test, value]| fmt::from_fn(move |f| write!(f, "WHEN {test} THEN {value}")));
                write!(f, "CASE {}", separated(&branches.collect::<Vec<_>>(), "\n  "))?;
                otherwise.iter().try_for_each(|value| write!(f, " ELSE {value}"))?;
                f.write_str(" END")
            }
            // The children are printed first, so that the parser's large stack frames never nest.
            Self::Written(expr) => write_around(f, expr, children.iter().map(ToString::to_string).collect()),
        }
    }
}

/// How many of a node's first children DuckDB copies. These functions are macros.
fn repeated_children(expr: &Expr) -> usize {
    match expr {
        Expr::Between { .. } | Expr::Case { operand: Some(_), .. } => 1,
        _ => match crate::expr::called(expr).unwrap_or_default().as_str() {
            "nullif"
            | "round_even"
            | "roundbankers"
            | "array_to_string"
            | "array_to_string_comma_default"
            | "array_pop_back" => 1,
            "fmod" => 2,
            "split_part" => 3,
            _ => 0,
        },
    }
}

#[inline(never)]
fn write_around(f: &mut Formatter<'_>, expr: &Expr, children: Vec<String>) -> fmt::Result {
    let mut children = children.into_iter();
    with_children(expr, || Expr::Identifier(Ident::new(children.next().unwrap_or_default()))).fmt(f)
}

fn with_children(expr: &Expr, mut next: impl FnMut() -> Expr) -> Expr {
    let mut expr = expr.clone();
    let _: Result<(), ()> = each_child(&mut expr, |child| {
        *child = next();
        Ok(())
    });
    expr
}

fn separated(items: &[impl Display], separator: impl Display) -> impl Display {
    fmt::from_fn(move |f| {
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                separator.fmt(f)?;
            }
            item.fmt(f)?;
        }
        Ok(())
    })
}
