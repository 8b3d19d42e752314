//! Walks a parsed expression once: refuses what isn't a scalar, and collects its columns and variables.

use sqlparser::ast::{AccessExpr, Expr, Function, FunctionArguments, Ident, InTarget, Value, WindowType};
use sqlparser::tokenizer::Span;

use super::parse::{MAX_DEPTH, Source};
use super::{Clock, Expression, Reference, Slot, SyntaxError, Word, each_child};
use crate::expr::functions;
use crate::project::same_name;

/// `quoted` has the strings and names that hold their own quote. `sqlparser` doesn't always escape those when it
/// prints, so each must turn out to be a literal or a column, which the SQL module prints itself.
pub fn scan(mut tree: Expr, source: &Source, quoted: Vec<Span>) -> Result<Expression, SyntaxError> {
    let found = Expression {
        text: source.text.into(),
        tree: Expr::value(Value::Null).into(),
        references: Vec::new(),
        variables: Vec::new(),
        functions: Vec::new(),
        has_aggregate: false,
        has_window: false,
        varies: false,
    };
    let mut scanner = Scanner { source, quoted, parameters: Vec::new(), found };
    scanner.visit(&mut tree, 0)?;
    match scanner.quoted.first() {
        Some(span) => Err(source.error(*span, "a quote can't stand inside this name or text")),
        None => Ok(Expression { tree: tree.into(), ..scanner.found }),
    }
}

struct Scanner<'a> {
    source: &'a Source<'a>,
    quoted: Vec<Span>,
    /// Those of the lambdas around the place being visited.
    parameters: Vec<String>,
    found: Expression,
}

impl Scanner<'_> {
    fn visit(&mut self, expr: &mut Expr, depth: usize) -> Result<(), SyntaxError> {
        if depth > MAX_DEPTH {
            return Err(self.source.too_deep());
        }
        if let Some(slot) = self.slot(expr)? {
            self.found.varies |= matches!(slot, Slot::Clock(_));
            *expr = slot.into_expr();
            return Ok(());
        }
        let outer_parameters = self.parameters.len();
        match expr {
            Expr::CompoundFieldAccess { .. } => return self.access(expr, depth),
            Expr::Function(function) => self.function(function)?,
            Expr::Lambda(lambda) => self.parameters.extend(lambda.params.iter().map(|p| p.name.value.clone())),
            Expr::Subquery(_) | Expr::Exists { .. } | Expr::In { target: InTarget::Subquery(_), .. } => {
                return Err(self.source.subquery(Span::empty()));
            }
            _ => self.admit(expr)?,
        }
        each_child(expr, |child| self.visit(child, depth + 1))?;
        self.parameters.truncate(outer_parameters);
        Ok(())
    }

    fn slot(&mut self, expr: &Expr) -> Result<Option<Slot>, SyntaxError> {
        Ok(match expr {
            Expr::Identifier(name) if is_clock_word(name) => clock(&name.value).map(Slot::Clock),
            Expr::Identifier(name) => self.column(std::slice::from_ref(name)),
            Expr::CompoundIdentifier(names) => self.column(names),
            Expr::Function(function) if !has_arguments(function) => clock(&function.name.to_string()).map(Slot::Clock),
            Expr::Value(value) => match &value.value {
                Value::Placeholder(mark) => Some(self.variable(mark, value.span)?),
                Value::SingleQuotedString(_) => {
                    self.quoted.retain(|span| *span != value.span);
                    None
                }
                Value::Number(..) | Value::Boolean(_) | Value::Null => None,
                _ => return Err(self.source.error(value.span, "write text in single quotes, with no prefix")),
            },
            _ => None,
        })
    }

    fn column(&mut self, names: &[Ident]) -> Option<Slot> {
        let first = names.first()?;
        if self.parameters.iter().any(|parameter| same_name(parameter, &first.value)) {
            return None;
        }
        self.quoted.retain(|span| names.iter().all(|name| name.span != *span));
        let parts = names.iter().map(|name| Word { name: name.value.clone(), range: self.source.range(name.span) });
        self.found.references.push(Reference { parts: parts.collect() });
        Some(Slot::Column(self.found.references.len() - 1))
    }

    fn variable(&mut self, mark: &str, span: Span) -> Result<Slot, SyntaxError> {
        let name = mark.strip_prefix('$').filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| self.source.error(span, "a variable is written as $name"))?;
        self.found.variables.push(Word { name: name.to_owned(), range: self.source.range(span) });
        Ok(Slot::Variable(self.found.variables.len() - 1))
    }

    /// In `o.tags[1].label`, the names before the first subscript are the column, and later ones are fields.
    fn access(&mut self, expr: &mut Expr, depth: usize) -> Result<(), SyntaxError> {
        let Expr::CompoundFieldAccess { root, access_chain } = expr else { return Ok(()) };
        if let Expr::Identifier(first) = &**root {
            let mut names = vec![first.clone()];
            while let Some(AccessExpr::Dot(Expr::Identifier(name))) = access_chain.first() {
                names.push(name.clone());
                access_chain.remove(0);
            }
            if names.len() > 1 {
                **root = Expr::CompoundIdentifier(names);
            }
        }
        let mut fields = Vec::new();
        for access in access_chain {
            match access {
                AccessExpr::Dot(Expr::Identifier(name)) => fields.push(name.span),
                AccessExpr::Dot(_) => {
                    return Err(self.source.whole("write a function before its argument, as in upper(name)"));
                }
                AccessExpr::Subscript(_) => {}
            }
        }
        each_child(expr, |child| match child {
            Expr::Identifier(name) if fields.contains(&name.span) => Ok(()),
            _ => self.visit(child, depth + 1),
        })
    }

    fn function(&mut self, function: &Function) -> Result<(), SyntaxError> {
        let name = match &function.name.0[..] {
            [part] => part.as_ident(),
            _ => None,
        };
        let name = name.ok_or_else(|| self.source.whole("write a function before its argument, as in upper(name)"))?;
        let refuse = |message: String| Err(self.source.error(name.span, message));
        if name.value == super::UNTRANSLATED {
            return refuse(super::UNTRANSLATED_ERROR.to_owned());
        }
        if functions::is_refused(&name.value) {
            return refuse(format!(
                "`{}` can't be used: an expression gives one value, from its row alone",
                name.value
            ));
        }
        self.found.functions.push(Word { name: name.value.clone(), range: self.source.range(name.span) });
        self.found.varies |= functions::varies(&name.value);
        match (&function.args, &function.over) {
            (FunctionArguments::Subquery(_), _) => return Err(self.source.subquery(name.span)),
            (_, Some(WindowType::NamedWindow(_))) => return refuse("write the window out, as in OVER (…)".to_owned()),
            (_, Some(_)) => self.found.has_window = true,
            (_, None) => self.found.has_aggregate |= functions::is_aggregate(&name.value),
        }
        Ok(())
    }

    /// Syntax of other databases that the parser also knows is kept out by naming what is let in.
    fn admit(&self, expr: &Expr) -> Result<(), SyntaxError> {
        use Expr::*;
        match expr {
            Identifier(_)
            | CompoundIdentifier(_)
            | Value(_)
            | TypedString(_)
            | Interval(_)
            | Nested(_)
            | Tuple(_)
            | Array(_)
            | Dictionary(_)
            | Map(_)
            | UnaryOp { .. }
            | BinaryOp { .. }
            | AnyOp { .. }
            | AllOp { .. }
            | IsNull(_)
            | IsNotNull(_)
            | IsTrue(_)
            | IsNotTrue(_)
            | IsFalse(_)
            | IsNotFalse(_)
            | IsUnknown(_)
            | IsNotUnknown(_)
            | IsDistinctFrom(..)
            | IsNotDistinctFrom(..)
            | In { target: InTarget::List(_), .. }
            | Between { .. }
            | Like { .. }
            | ILike { .. }
            | SimilarTo { .. }
            | Case { .. }
            | Cast { .. }
            | Collate { .. }
            | AtTimeZone { .. }
            | Extract { .. }
            | Ceil { .. }
            | Floor { .. }
            | Position { .. }
            | Substring { .. }
            | Trim { .. } => Ok(()),
            In { .. } => Err(self.source.whole("IN takes a list in brackets: for a list column, use list_contains")),
            _ => Err(self.source.whole(format!("`{expr}` is not an expression that gives one value"))),
        }
    }
}

fn has_arguments(function: &Function) -> bool {
    match &function.args {
        FunctionArguments::None => false,
        FunctionArguments::List(list) => !list.args.is_empty(),
        FunctionArguments::Subquery(_) => true,
    }
}

pub(super) fn clock(name: &str) -> Option<Clock> {
    match name.to_lowercase().as_str() {
        "current_date" | "today" => Some(Clock::Date),
        "localtimestamp" | "current_localtimestamp" => Some(Clock::Local),
        "current_timestamp" | "now" | "get_current_timestamp" | "transaction_timestamp" => Some(Clock::Zoned),
        _ => None,
    }
}

/// The ways of asking for the time that need no brackets. A column may be called `now` or `today`.
fn is_clock_word(name: &Ident) -> bool {
    let words = ["current_date", "current_timestamp", "localtimestamp"];
    name.quote_style.is_none() && words.iter().any(|word| same_name(word, &name.value))
}
