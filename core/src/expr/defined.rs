//! The project's own functions. A call is replaced by the function's expression, so all that follows sees plain SQL.

use std::collections::BTreeSet;
use std::ops::Range;

use indexmap::IndexMap;
use sqlparser::ast::{AccessExpr, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident};

use super::{Expression, MAX_DEPTH, Slot, SyntaxError, Word, called, each_child, each_node, functions, replace};
use crate::project::{Function, find, same_name};
use crate::query::Query;
use crate::words::{did_you_mean, plural};

const MAX_NESTING: usize = 16;
/// Of an expression or a query, once its calls are replaced.
pub(super) const MAX_BYTES: usize = 1 << 20;

pub type Functions = IndexMap<String, Function>;

/// A function whose expression names only its parameters.
pub(super) struct Definition {
    /// Its lambdas' parameters have names that no argument can hold.
    pub text: String,
    pub expression: Expression,
    /// For each of the expression's references, the position of the parameter.
    pub parameters: Vec<usize>,
}

impl Definition {
    fn new(name: &str, function: &Function) -> Result<Self, SyntaxError> {
        let written = Expression::parse(&function.is)?;
        let position = |word: &Word| function.of.iter().position(|own| same_name(own, &word.name));
        let mut parameters = Vec::new();
        for word in written.references.iter().filter_map(|reference| reference.parts.first()) {
            let message =
                format!("`{}` is no parameter of `{name}`{}", word.name, did_you_mean(&word.name, &function.of));
            parameters.push(position(word).ok_or(SyntaxError { message, range: word.range.clone() })?);
        }
        let (mut bound, mut spans) = (Vec::new(), Vec::new());
        each_node(&mut Expr::clone(&written.tree), &mut |expr| {
            if let Expr::Lambda(lambda) = expr {
                bound.extend(lambda.params.iter().map(|it| it.name.value.clone()));
            }
        });
        let query = Query::new(function.is.as_str());
        let tokens = query.tokens();
        for (at, token) in tokens.iter().enumerate().filter(|(_, it)| it.is_name()) {
            let is_parameter = written.references.iter().any(|it| it.range().start == token.range.start);
            let is_field = at > 0 && tokens[at - 1].is_among(". :: as");
            let is_key = at > 0 && tokens[at - 1].is_among("{ ,") && is_in_braces(&query, at);
            let is_other = is_key || tokens.get(at + 1).is_some_and(|next| next.is_among("( := =>"));
            if bound.iter().any(|own| token.spells(own)) && !(is_parameter || is_field || is_other) {
                spans.push((token.range.clone(), format!("\"{} in {name}\"", token.value.replace('"', ""))));
            }
        }
        let text = replace(&function.is, spans);
        let expression = if text == function.is { written } else { Expression::parse(&text)? };
        Ok(Self { text, expression, parameters })
    }
}

fn is_in_braces(query: &Query, at: usize) -> bool {
    query.tokens()[..at].iter().rfind(|token| token.last > at).is_some_and(|opening| opening.is("{"))
}

/// The calls that are being replaced, and what they have come to.
pub(super) struct Calls<'a> {
    functions: &'a Functions,
    open: Vec<&'a str>,
    bytes: usize,
    pub used: BTreeSet<String>,
}

impl<'a> Calls<'a> {
    pub fn new(functions: &'a Functions) -> Self {
        Self { functions, open: Vec::new(), bytes: 0, used: BTreeSet::new() }
    }

    pub fn has(&self, name: &str) -> bool {
        find(self.functions, name).is_some()
    }

    /// [`Calls::leave`] must follow.
    pub fn enter(&mut self, name: &str, arguments: usize) -> Result<Definition, String> {
        let (name, function) = find(self.functions, name).ok_or_else(|| format!("there is no function `{name}`"))?;
        if let Some(start) = self.open.iter().position(|open| open == name) {
            let cycle = [&self.open[start..], &[name]].concat().join(" → ");
            return Err(format!("a function can't call itself: {cycle}"));
        }
        if self.open.len() == MAX_NESTING {
            return Err(format!("functions can't call each other more than {MAX_NESTING} deep"));
        }
        if arguments != function.of.len() {
            let (count, names) = (plural(function.of.len(), "argument"), function.of.join(", "));
            return Err(format!("`{name}({names})` takes {count}, and is given {arguments}"));
        }
        self.spend(function.is.len())?;
        self.open.push(name);
        self.used.insert(name.clone());
        Definition::new(name, function).map_err(|error| format!("in the function `{name}`, {}", error.message))
    }

    pub fn leave(&mut self) {
        self.open.pop();
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.bytes += bytes;
        match self.bytes {
            0..=MAX_BYTES => Ok(()),
            _ => Err(format!("with its functions written out, this would be longer than {} MB", MAX_BYTES >> 20)),
        }
    }
}

fn too_deep() -> String {
    format!("with its functions written out, this would be nested more than {MAX_DEPTH} deep")
}

fn check_depth(expr: &mut Expr, depth: usize) -> Result<(), String> {
    if depth > MAX_DEPTH { Err(too_deep()) } else { each_child(expr, |child| check_depth(child, depth + 1)) }
}

/// `None` unless the call has nothing but values in its brackets.
fn arguments(expr: &Expr) -> Option<Vec<Expr>> {
    let Expr::Function(call) = expr else { return None };
    let FunctionArguments::List(list) = &call.args else { return None };
    let is_plain = call.over.is_none() && call.filter.is_none() && call.within_group.is_empty();
    let value = |argument: &FunctionArg| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => Some(value.clone()),
        _ => None,
    };
    let is_plain = is_plain && list.duplicate_treatment.is_none() && list.clauses.is_empty();
    list.args.iter().map(value).collect::<Option<_>>().filter(|_| is_plain)
}

struct Inliner<'a> {
    calls: Calls<'a>,
    variables: Vec<Word>,
    /// The function whose call is being replaced in the user's own text.
    outermost: String,
}

impl Inliner<'_> {
    fn expand(&mut self, expr: &mut Expr, depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        each_child(expr, |child| self.expand(child, depth + 1))?;
        let Some(name) = called(expr).filter(|name| self.calls.has(name)) else { return Ok(()) };
        if self.calls.open.is_empty() {
            self.outermost.clone_from(&name);
        }
        let arguments = arguments(expr).ok_or_else(|| format!("`{name}` takes plain values, by position"))?;
        let definition = self.calls.enter(&name, arguments.len())?;
        let mut body = Expr::clone(&definition.expression.tree);
        each_node(&mut body, &mut |expr| {
            if let Some(Slot::Variable(index)) = Slot::of(expr) {
                *expr = Slot::Variable(self.variables.len() + index).into_expr();
            }
        });
        // They stand nowhere in the caller's text.
        self.variables.extend(definition.expression.variables.iter().map(|it| Word { range: 0..0, ..it.clone() }));
        self.expand(&mut body, depth + 1)?;
        self.calls.leave();
        self.fill(&mut body, &definition, &arguments)?;
        *expr = Expr::Nested(body.into());
        check_depth(expr, depth)
    }

    fn fill(&mut self, expr: &mut Expr, definition: &Definition, arguments: &[Expr]) -> Result<(), String> {
        let Some(Slot::Column(index)) = Slot::of(expr) else {
            return each_child(expr, |child| self.fill(child, definition, arguments));
        };
        let value = arguments[definition.parameters[index]].clone();
        self.calls.spend(value.to_string().len())?;
        let fields = &definition.expression.references[index].parts[1..];
        if fields.iter().any(|field| field.name.contains('"')) {
            return Err("a quote can't stand inside the name of a parameter's field".to_owned());
        }
        let access_chain = fields.iter().map(|it| AccessExpr::Dot(Expr::Identifier(Ident::with_quote('"', &it.name))));
        *expr = match value {
            Expr::Value(_) | Expr::Function(_) | Expr::Nested(_) if fields.is_empty() => value,
            _ if fields.is_empty() => Expr::Nested(value.into()),
            _ => Expr::CompoundFieldAccess {
                root: Expr::Nested(value.into()).into(),
                access_chain: access_chain.collect(),
            },
        };
        Ok(())
    }
}

impl Expression {
    /// With each call of one of these functions replaced. Also gives the names of those that this took.
    pub fn inlined(self, functions: &Functions) -> Result<(Self, BTreeSet<String>), SyntaxError> {
        let calls = Calls::new(functions);
        if !self.functions.iter().any(|word| calls.has(&word.name)) {
            return Ok((self, BTreeSet::new()));
        }
        let mut inliner = Inliner { calls, variables: self.variables.clone(), outermost: String::new() };
        let mut tree = Expr::clone(&self.tree);
        if let Err(message) = inliner.expand(&mut tree, 0) {
            let call = self.functions.iter().find(|word| same_name(&word.name, &inliner.outermost));
            return Err(SyntaxError { message, range: call.map_or(0..self.text.len(), |word| word.range.clone()) });
        }
        let (mut has_aggregate, mut has_window, mut varies) = (false, false, false);
        each_node(&mut tree, &mut |expr| {
            let (name, is_window) = (called(expr), matches!(&*expr, Expr::Function(call) if call.over.is_some()));
            has_window |= is_window;
            has_aggregate |= !is_window && name.as_deref().is_some_and(functions::is_aggregate);
            varies |= matches!(Slot::of(expr), Some(Slot::Clock(_))) || name.as_deref().is_some_and(functions::varies);
        });
        let (text, variables) = (format!("{}\n{tree}", self.text).into(), inliner.variables);
        Ok((Self { text, tree: tree.into(), variables, has_aggregate, has_window, varies, ..self }, inliner.calls.used))
    }
}

/// Whether a function can have this name: it isn't part of SQL's grammar, and needs no quotes.
pub fn is_function_name(name: &str) -> bool {
    let is_call = |it: Expression| it.functions.iter().any(|word| word.name == name) && arguments(&it.tree).is_some();
    name.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !crate::types::KEYWORDS.split(' ').any(|keyword| same_name(keyword, name))
        && Expression::parse(&format!("{name}()")).is_ok_and(is_call)
}

/// What is wrong with a function's expression. Otherwise gives the variables that it names itself.
pub fn check_function(functions: &Functions, name: &str, function: &Function) -> Result<Vec<Word>, SyntaxError> {
    let variables = Expression::parse(&function.is)?.variables;
    Definition::new(name, function)?;
    let nulls = vec!["NULL"; function.of.len()].join(", ");
    let whole: Range<usize> = 0..function.is.len();
    let call = Expression::parse(&format!("{name}({nulls})")).and_then(|call| call.inlined(functions));
    call.map(|_| variables).map_err(|error| SyntaxError { range: whole, ..error })
}
