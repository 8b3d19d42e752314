//! The state of a translation, and what its names stand for: columns, variables and user functions.

use sqlparser::ast::{Expr, Ident};

use super::helpers::Helper;
use super::value::{Level, Type, Value};
use super::{Outcome, Scope, UserFunction, convert, date, syntax, text, tokens};
use crate::expr::{Expression, Functions, MAX_DEPTH, is_function_name, name_text};
use crate::project::{Function, find, same_name, unique_name};

/// For a user function whose own name would take the place of a function that translations call.
const PREFIX_OF_USER_FUNCTIONS: &str = "odi_";
const SEQUENCE: &str = "a sequence has no place in an expression: only a surrogate key is numbered";

pub struct Translator<'a> {
    scope: &'a dyn Scope,
    functions: &'a mut Functions,
    pub assumptions: Vec<String>,
    /// While a user function's body is translated.
    parameters: Option<Vec<(String, Type)>>,
    depth: usize,
}

impl<'a> Translator<'a> {
    pub fn new(scope: &'a dyn Scope, functions: &'a mut Functions) -> Self {
        Self { scope, functions, assumptions: Vec::new(), parameters: None, depth: 0 }
    }

    pub fn assume(&mut self, sentence: impl Into<String>) {
        let sentence = sentence.into();
        if !self.assumptions.contains(&sentence) {
            self.assumptions.push(sentence);
        }
    }

    pub fn value(&mut self, expr: &Expr) -> Outcome {
        if self.depth == MAX_DEPTH {
            return Err(tokens::too_deep());
        }
        self.depth += 1;
        let value = syntax::value(self, expr);
        self.depth -= 1;
        value
    }

    pub fn values<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Outcome<Vec<Value>> {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    /// Gives its name, which has a number if another function has the one that is wanted.
    pub fn add(&mut self, wanted: &str, function: Function) -> String {
        let is_other = |known: &Function| (&known.of, &known.is) != (&function.of, &function.is);
        let name = unique_name(wanted, |name| find(self.functions, name).is_some_and(|(_, known)| is_other(known)));
        if find(self.functions, &name).is_none() {
            self.functions.insert(name.clone(), function);
        }
        name
    }

    pub fn call(&mut self, helper: &Helper, value_type: Type, arguments: &[&Value]) -> Value {
        Value::call(value_type, &self.add(helper.name, helper.function()), arguments)
    }

    pub fn name(&mut self, parts: &[Ident]) -> Outcome {
        let last = parts.last().filter(|it| it.quote_style.is_none()).map(|it| it.value.to_uppercase());
        match (parts.len(), last.as_deref().unwrap_or_default()) {
            (1, "SYSDATE" | "CURRENT_DATE") => return Ok(date::clock(self, Type::Date)),
            (1, "LOCALTIMESTAMP") => return Ok(date::clock(self, Type::Timestamp)),
            (1, "SYSTIMESTAMP" | "CURRENT_TIMESTAMP") => return Ok(date::clock(self, Type::ZonedTimestamp)),
            (2.., "NEXTVAL" | "CURRVAL") => return Err(SEQUENCE.to_owned()),
            (_, word @ ("ROWNUM" | "ROWID" | "ORA_ROWSCN")) | (1, word @ ("USER" | "UID" | "LEVEL")) => {
                return Err(format!("`{word}` has a value only inside Oracle"));
            }
            _ => {}
        }
        if self.parameters.is_some() {
            return Err("a function can name only its parameters, and this one names a column".to_owned());
        }
        let column = self.scope.column(&parts.iter().map(|it| it.value.clone()).collect::<Vec<_>>())?;
        let tree = Expression::parse(&column.text).map_err(|error| error.message)?.tree;
        let is_atom = matches!(*tree, Expr::Value(_) | Expr::Function(_) | Expr::Cast { .. } | Expr::Case { .. });
        let value = Value::new(column.value_type, if is_atom { Level::Atom } else { Level::Or }, column.text);
        Ok(Value { may_be_empty: column.may_be_empty && column.value_type.is_text(), ..value })
    }

    /// A variable outside quotes, or a parameter.
    pub fn placeholder(&mut self, mark: &str) -> Outcome {
        let Some(name) = mark.strip_prefix(['#', ':']) else {
            let is_it = |own: &str| mark.strip_prefix('$').is_some_and(|name| same_name(own, name));
            let parameter = self.parameters.iter().flatten().find(|(own, _)| is_it(own));
            let (name, value_type) = parameter.ok_or_else(|| format!("`{mark}` is no variable or parameter"))?;
            return Ok(Value::atom(*value_type, name_text(name)));
        };
        let upper = name.to_uppercase();
        let Some(variable) = self.scope.variable(name) else {
            let is_sequence = upper.ends_with("_NEXTVAL") || upper.ends_with("_CURRVAL");
            return Err(if is_sequence { SEQUENCE.to_owned() } else { unknown_variable(name) });
        };
        let value = Value::atom(Type::of(&variable.data_type, "DATE"), format!("${}", variable.name));
        if !value.value_type.is_text() {
            return Ok(value);
        }
        // With a colon, ODI binds the value.
        if mark.starts_with(':') {
            return Ok(value.or_empty());
        }
        if variable.default.is_some_and(|it| !it.is_empty() && convert::number_literal(&it).is_none()) {
            return Err(format!("ODI pastes the text of `#{name}` into the SQL, where it could mean anything"));
        }
        self.assume(format!("`#{name}` stands outside quotes, and is taken to hold a number."));
        convert::number(self, value.or_empty())
    }

    /// A literal, into which ODI pastes the variables that it names.
    pub fn quoted(&mut self, literal: &str) -> Outcome {
        let (mut parts, mut done) = (Vec::new(), 0);
        for (at, _) in literal.match_indices('#') {
            let word = |from: usize| {
                let rest = &literal[from..];
                from + rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len())
            };
            let first = word(at + 1);
            let second = if literal[first..].starts_with('.') { word(first + 1) } else { first };
            let variable = |end: usize| Some((self.scope.variable(&literal[at + 1..end])?, end));
            let Some((variable, end)) = variable(second).or_else(|| variable(first)) else {
                if second > first + 1 && literal[at + 1..].starts_with(char::is_alphabetic) {
                    return Err(unknown_variable(&literal[at + 1..second]));
                }
                continue;
            };
            let value = Value::atom(Type::of(&variable.data_type, "DATE"), format!("${}", variable.name));
            let value = if value.value_type.is_time() {
                self.assume(format!("ODI is taken to paste `{}` as YYYY-MM-DD HH24:MI:SS.", &literal[at..end]));
                Value::atom(Type::Text, format!("strftime({value}, '%Y-%m-%d %H:%M:%S')"))
            } else {
                Value { may_be_empty: value.value_type.is_text(), ..value }
            };
            parts.extend([Value::literal(&literal[done..at]), value]);
            done = end;
        }
        if parts.is_empty() {
            return Ok(Value::literal(literal));
        }
        parts.push(Value::literal(&literal[done..]));
        Ok(Value { value_type: Type::Char, ..text::concatenation(self, parts)? })
    }

    /// `None` if there is no user function of this name.
    pub fn user_call(&mut self, name: &str, arguments: &[&Expr]) -> Option<Outcome> {
        let function = self.scope.function(name)?;
        let mut call = || {
            let given = self.values(arguments.iter().copied())?.into_iter().map(|it| convert::settled(self, it));
            let given: Vec<Value> = given.collect::<Outcome<_>>()?;
            let defined = self.user_function(&function, &given.iter().map(|it| it.value_type).collect::<Vec<_>>())?;
            Ok(Value::call(defined.value_type, &defined.text, given))
        };
        Some(call())
    }

    /// Adds it to the project, translated for arguments of these types. The result's text is its name.
    pub fn user_function(&mut self, function: &UserFunction, types: &[Type]) -> Outcome {
        let tree = tokens::tree(&function.body)?;
        let outer = self.parameters.replace(function.parameters.iter().cloned().zip(types.iter().copied()).collect());
        let body = self.value(&tree).and_then(|body| convert::settled(self, body));
        self.parameters = outer;
        let body = body?;
        Expression::parse(&body.text).map_err(|error| format!("once translated, {}", error.message))?;
        let is_free = is_function_name(&function.name) && !super::functions::is_taken(&function.name);
        let name = format!("{}{}", if is_free { "" } else { PREFIX_OF_USER_FUNCTIONS }, function.name);
        if !is_function_name(&name) {
            return Err(format!("`{}` can't be the name of a function", function.name));
        }
        let defined = Function { of: function.parameters.clone(), is: body.text, description: String::new() };
        Ok(Value::atom(body.value_type, self.add(&name, defined)))
    }
}

fn unknown_variable(name: &str) -> String {
    format!("the variable `#{name}` isn't in the export")
}
