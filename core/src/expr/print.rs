//! A syntax tree as text that a user could have typed.

use sqlparser::ast::{Expr, Ident, Value};

use super::{Clock, Expression, Slot, each_child};

fn verbatim(text: String) -> Expr {
    Expr::Identifier(Ident::new(text))
}

/// It adds no brackets, so the text has its operators in the order in which they were written.
pub(crate) fn printed(expr: &Expr) -> String {
    printed_with(expr, &|_| None)
}

/// `leaf` gives the text of any node that isn't to be printed as it stands.
fn printed_with(expr: &Expr, leaf: &dyn Fn(&Expr) -> Option<String>) -> String {
    fn flatten(expr: &mut Expr, leaf: &dyn Fn(&Expr) -> Option<String>) {
        if let Some(text) = leaf(expr) {
            *expr = verbatim(text);
            return;
        }
        // `sqlparser` takes two quotes in a row for one that is escaped already.
        if let Expr::Value(value) = &*expr
            && let Value::SingleQuotedString(text) = &value.value
        {
            *expr = verbatim(format!("'{}'", text.replace('\'', "''")));
            return;
        }
        let is_signed = matches!(expr, Expr::UnaryOp { .. });
        _ = each_child(expr, |child| {
            flatten(child, leaf);
            let text = child.to_string();
            // Without the space, `- -1` would start a comment.
            *child = verbatim(if is_signed && text.starts_with(['-', '+', '~']) { format!(" {text}") } else { text });
            Ok::<_, ()>(())
        });
    }
    let mut expr = expr.clone();
    flatten(&mut expr, leaf);
    expr.to_string()
}

impl Expression {
    /// For its own tree, a part of that, or one made from it.
    pub(crate) fn text_of(&self, tree: &Expr) -> String {
        printed_with(tree, &|expr| {
            let text = match Slot::of(expr)? {
                Slot::Column(index) => self.text.get(self.references.get(index)?.range())?,
                Slot::Variable(index) => self.text.get(self.variables.get(index)?.range.clone())?,
                Slot::Clock(Clock::Date) => "current_date",
                Slot::Clock(Clock::Local) => "localtimestamp",
                Slot::Clock(Clock::Zoned) => "now()",
            };
            Some(text.to_owned())
        })
    }
}
