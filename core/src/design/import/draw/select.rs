//! One `SELECT` as a dataset: its columns, filters and groups.

use sqlparser::ast::{
    Distinct, ExcludeSelectItem, Expr, GroupByExpr, NamedWindowDefinition, NamedWindowExpr, RenameSelectItem, Select,
    SelectItem, SelectItemQualifiedWildcardKind, Value, WildcardAdditionalOptions, WindowSpec, WindowType,
};

use super::from::{Named, Scope, aliases_in, named, words};
use super::{Drawer, Why, lacking, of_dataset};
use crate::expr::{Expression, Slot, called, conjuncts, each_child, functions, printed, replace};
use crate::project::{Dataset, Interface, JoinKind, find, same_name, unique_name};

/// Of what the aliases in one expression stand for. Aliases of aliases could double it each time.
const MAX_SUBSTITUTED_BYTES: usize = 64 << 10;

pub(super) fn parsed(text: &str) -> Result<Expression, Why> {
    Expression::parse(text).map_err(|error| error.message.split(": ").next().unwrap_or_default().to_owned())
}

/// With each name as the drawing spells it. A column comes before one of the `aliases` of the select list.
pub(super) fn resolved(text: &str, scope: &Scope, aliases: &[Named]) -> Result<String, Why> {
    resolved_with(text, scope, aliases, &|_, _| false)
}

/// `prefers_alias` is given the position of a reference that could be either, and its column.
fn resolved_with(
    text: &str,
    scope: &Scope,
    aliases: &[Named],
    prefers_alias: &dyn Fn(usize, &str) -> bool,
) -> Result<String, Why> {
    let expression = parsed(text)?;
    let (mut replacements, mut substituted) = (Vec::new(), 0);
    for (index, reference) in expression.references.iter().enumerate() {
        let [first, rest @ ..] = &reference.parts[..] else { continue };
        let mut meant = aliases.iter().filter(|(name, _)| rest.is_empty() && same_name(name, &first.name));
        replacements.push(match (scope.column(reference)?, meant.next(), meant.next()) {
            (Some(column), None, _) => column,
            (Some(column), ..) if !prefers_alias(index, &column.1) => column,
            (_, Some((_, value)), None) => {
                substituted += value.len();
                if substituted > MAX_SUBSTITUTED_BYTES {
                    return Err("its expressions are too long once their aliases are written out".to_owned());
                }
                let is_whole = expression.is_column() || is_operand(&parsed(value)?);
                (first.range.clone(), if is_whole { value.clone() } else { format!("({value})") })
            }
            _ => return Err(format!("`{}` is no plain column", text.get(reference.range()).unwrap_or_default())),
        });
    }
    Ok(replace(text, replacements))
}

fn is_operand(expression: &Expression) -> bool {
    matches!(&*expression.tree, Expr::Value(_) | Expr::Function(_) | Expr::Nested(_) | Expr::Case { .. })
}

fn is_of_row(expression: &Expression) -> bool {
    !expression.has_aggregate && !expression.has_window
}

/// The positions of the references that stand outside any aggregate.
fn ungrouped(expr: &mut Expr, found: &mut Vec<usize>) {
    if let Some(Slot::Column(index)) = Slot::of(expr) {
        found.push(index);
    } else if !called(expr).is_some_and(|name| functions::is_aggregate(&name)) {
        _ = each_child(expr, |child| {
            ungrouped(child, found);
            Ok::<_, ()>(())
        });
    }
}

/// One `SELECT`, with what its `FROM` clause shows.
struct Clauses<'a> {
    select: &'a Select,
    scope: Scope,
    /// The columns that are given a name with `AS`.
    aliases: Vec<Named>,
}

impl Drawer<'_> {
    pub(super) fn select(&mut self, select: &Select) -> Result<Interface, Why> {
        if matches!(select.distinct, Some(Distinct::On(_))) {
            return lacking("DISTINCT ON");
        }
        if select.from.is_empty() {
            return lacking("SELECT without FROM");
        }
        let mut dataset = Dataset::default();
        let parts: Vec<Scope> =
            select.from.iter().map(|from| self.joined(from, &mut dataset)).collect::<Result<_, _>>()?;
        let scope = parts.iter().fold(Scope::default(), |all, part| all.and(part));
        let mut clauses = Clauses { select, scope, aliases: Vec::new() };
        let columns = clauses.columns()?;
        let conditions = select.selection.iter().flat_map(conjuncts);
        dataset.filters = conditions.map(|condition| clauses.text(condition)).collect::<Result<_, _>>()?;
        join_listed(&parts, &mut dataset);
        for (name, text) in &columns {
            // DuckDB tells a subquery's twins apart in the same way.
            let numbered = (1..).map(|number| format!("{name}_{number}"));
            let free = [name.clone()].into_iter().chain(numbered).find(|it| find(&dataset.mappings, it).is_none());
            dataset.mappings.extend(free.map(|name| (name, text.clone())));
        }
        let keys = clauses.keys(&columns)?;
        dataset.filters.extend(clauses.having(keys.as_deref().unwrap_or_default())?);
        dataset.filters.extend(clauses.qualify()?);
        let is_made_distinct = keys.map(|keys| group(&mut dataset, &keys)).transpose()?.unwrap_or_default();

        let is_wider = dataset.mappings.len() > columns.len();
        let mut body = Interface { distinct: is_made_distinct, ..of_dataset(dataset) };
        if is_wider {
            body = self.through_step(body, "groups")?;
            body.datasets.iter_mut().for_each(|dataset| dataset.mappings.truncate(columns.len()));
        }
        body.distinct |= matches!(select.distinct, Some(Distinct::Distinct));
        Ok(body)
    }
}

/// Joins the tables of `FROM a, b` on the filters that compare them.
fn join_listed(parts: &[Scope], dataset: &mut Dataset) {
    let [first, others @ ..] = parts else { return };
    let (mut left, mut waiting) = (first.clone(), Vec::from_iter(others));
    let links = |filter: &str, left: &Scope, right: &Scope| {
        let is_seen = |alias: &String| left.sources.iter().chain(&right.sources).any(|it| it.alias == *alias);
        left.alias_in(filter).is_some() && right.alias_in(filter).is_some() && aliases_in(filter).iter().all(is_seen)
    };
    while !waiting.is_empty() {
        let linked = waiting.iter().position(|right| dataset.filters.iter().any(|it| links(it, &left, right)));
        let right = waiting.remove(linked.unwrap_or_default());
        let terms: Vec<String> = dataset.filters.extract_if(.., |filter| links(filter, &left, right)).collect();
        let is_loose = |term: &str| terms.len() > 1 && term.contains(" OR ");
        let terms: Vec<String> =
            terms.iter().map(|it| if is_loose(it) { format!("({it})") } else { it.clone() }).collect();
        let kind = if terms.is_empty() { JoinKind::Cross } else { JoinKind::Inner };
        dataset.joins.push(left.join(kind, right, terms.join(" AND ")));
        left = left.and(right);
    }
}

/// A dataset with an aggregate is grouped by its other mappings, so this adds one for each key that isn't selected.
/// Gives whether it takes `distinct` to make the groups.
fn group(dataset: &mut Dataset, keys: &[String]) -> Result<bool, Why> {
    let columns_in = |text: &str| -> Result<Vec<String>, Why> {
        let references = parsed(text)?.references;
        Ok(references.iter().filter_map(|it| text.get(it.range())).map(str::to_owned).collect())
    };
    let grouped = keys.iter().map(|key| columns_in(key)).collect::<Result<Vec<_>, _>>()?.concat();
    let (mut has_aggregate, mut has_window) = (false, false);
    for text in dataset.mappings.values().chain(&dataset.filters) {
        let expression = parsed(text)?;
        has_aggregate |= expression.has_aggregate;
        has_window |= expression.has_window;
    }
    for text in dataset.mappings.values() {
        let expression = parsed(text)?;
        let is_volatile = expression.functions.iter().any(|it| functions::is_volatile(&it.name));
        if is_of_row(&expression) && (is_volatile || !columns_in(text)?.iter().all(|it| grouped.contains(it))) {
            return Err(format!("a drawing would group by `{text}`, and the query doesn't"));
        }
    }
    let mut add = |name: &str, text: &str| {
        if !dataset.mappings.values().any(|own| own == text) {
            let name = unique_name(name, |name| find(&dataset.mappings, name).is_some());
            dataset.mappings.insert(name, text.to_owned());
        }
    };
    for key in keys {
        let references = parsed(key)?.references;
        references.first().and_then(|it| it.parts.last()).iter().for_each(|column| add(&column.name, key));
    }
    // Windows see groups, and `distinct` would come after them.
    let needs_aggregate = !has_aggregate && (has_window || grouped.is_empty());
    if needs_aggregate {
        add("row_count", "count(*)");
    }
    // Grouped by constants, no rows make no group.
    if !keys.is_empty() && grouped.is_empty() {
        dataset.filters.push("count(*) > 0".to_owned());
    }
    Ok(!has_aggregate && !needs_aggregate)
}

impl Clauses<'_> {
    fn text(&self, expr: &Expr) -> Result<String, Why> {
        resolved(&self.printed(expr)?, &self.scope, &self.aliases)
    }

    fn printed(&self, expr: &Expr) -> Result<String, Why> {
        let mut expr = expr.clone();
        self.spell_out(&mut expr)?;
        Ok(printed(&expr))
    }

    /// Writes each named window out.
    fn spell_out(&self, expr: &mut Expr) -> Result<(), Why> {
        each_child(expr, |child| self.spell_out(child))?;
        match expr {
            Expr::Function(function) => {
                let window = match function.over.take() {
                    Some(WindowType::NamedWindow(name)) => self.window(&name.value, &self.select.named_window)?,
                    Some(WindowType::WindowSpec(window)) => self.extended(window, &self.select.named_window)?,
                    None => return Ok(()),
                };
                function.over = Some(WindowType::WindowSpec(window));
            }
            // It may be JSON's `->` on that column.
            Expr::Lambda(lambda) => {
                if let Some(it) = lambda.params.iter().find(|it| named(&self.scope.columns, &it.name.value).is_some()) {
                    return Err(format!("`{}` is both a column and the parameter of a lambda", it.name.value));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn window(&self, name: &str, known: &[NamedWindowDefinition]) -> Result<WindowSpec, Why> {
        let position = known.iter().position(|it| same_name(&it.0.value, name));
        let position = position.ok_or(format!("the window `{name}` is defined after its use"))?;
        match &known[position].1 {
            NamedWindowExpr::NamedWindow(other) => self.window(&other.value, &known[..position]),
            NamedWindowExpr::WindowSpec(window) => self.extended(window.clone(), &known[..position]),
        }
    }

    fn extended(&self, mut window: WindowSpec, known: &[NamedWindowDefinition]) -> Result<WindowSpec, Why> {
        if let Some(name) = window.window_name.take() {
            let base = self.window(&name.value, known)?;
            window.partition_by.extend(base.partition_by);
            window.order_by.extend(base.order_by);
            window.window_frame = window.window_frame.or(base.window_frame);
        }
        Ok(window)
    }

    fn columns(&mut self) -> Result<Vec<Named>, Why> {
        let mut columns = Vec::new();
        for item in &self.select.projection {
            match item {
                SelectItem::UnnamedExpr(expr) => {
                    let name = match expr {
                        Expr::Identifier(name) => Some(name),
                        Expr::CompoundIdentifier(names) => names.last(),
                        _ => None,
                    };
                    let name = name.map_or_else(|| format!("column_{}", columns.len() + 1), |name| name.value.clone());
                    columns.push((name, self.text(expr)?));
                }
                // DuckDB may take either for the end of the expression.
                SelectItem::ExprWithAlias { alias, .. }
                    if alias.quote_style == Some('\'') || same_name(&alias.value, "isnull") =>
                {
                    return Err(format!("{alias} may be an alias or not"));
                }
                SelectItem::ExprWithAlias { expr, alias } => {
                    let column = (alias.value.clone(), self.text(expr)?);
                    self.aliases.push(column.clone());
                    columns.push(column);
                }
                SelectItem::Wildcard(options) => columns.extend(self.star(self.scope.columns.clone(), options)?),
                SelectItem::QualifiedWildcard(SelectItemQualifiedWildcardKind::ObjectName(name), options) => {
                    let is_named = |own: &str| matches!(words(name)[..], [only] if same_name(only, own));
                    let source = self.scope.sources.iter().find(|source| is_named(&source.name));
                    let source = source.ok_or(format!("`{name}.*` is not of a table's alias"))?;
                    columns.extend(self.star(source.columns.clone(), options)?);
                }
                _ => return lacking(&format!("`{item}`")),
            }
        }
        Ok(columns)
    }

    fn star(&self, mut columns: Vec<Named>, options: &WildcardAdditionalOptions) -> Result<Vec<Named>, Why> {
        if options.opt_ilike.is_some() || options.opt_except.is_some() || options.opt_alias.is_some() {
            return lacking("pattern of columns");
        }
        let excluded = match &options.opt_exclude {
            Some(ExcludeSelectItem::Single(name)) => std::slice::from_ref(name),
            Some(ExcludeSelectItem::Multiple(names)) => &names[..],
            None => &[],
        };
        for name in excluded {
            match words(name)[..] {
                [only] => columns.retain(|(own, _)| !same_name(own, only)),
                _ => {
                    let column = resolved(&name.to_string(), &self.scope, &[])?;
                    columns.retain(|(_, text)| *text != column);
                }
            }
        }
        for item in options.opt_replace.iter().flat_map(|replace| &replace.items) {
            let mut replaced = columns.iter_mut().filter(|(own, _)| same_name(own, &item.column_name.value));
            match (replaced.next(), replaced.next()) {
                (Some((_, text)), None) => *text = self.text(&item.expr)?,
                _ => return Err(format!("`{}` is a column of several sources", item.column_name.value)),
            }
        }
        let renamed = match &options.opt_rename {
            Some(RenameSelectItem::Single(rename)) => std::slice::from_ref(rename),
            Some(RenameSelectItem::Multiple(renames)) => &renames[..],
            None => &[],
        };
        for (name, _) in &mut columns {
            if let Some(rename) = renamed.iter().find(|rename| same_name(&rename.ident.value, name)) {
                name.clone_from(&rename.alias.value);
            }
        }
        Ok(columns)
    }

    /// `None` if the rows aren't grouped.
    fn keys(&self, columns: &[Named]) -> Result<Option<Vec<String>>, Why> {
        let values: Vec<Expression> = columns.iter().map(|(_, text)| parsed(text)).collect::<Result<_, _>>()?;
        let listed = match &self.select.group_by {
            GroupByExpr::Expressions(listed, _) => listed,
            GroupByExpr::All(_) => {
                let keys = columns.iter().zip(&values).filter(|(_, it)| is_of_row(it) && !it.references.is_empty());
                let keys: Vec<String> = keys.map(|((_, text), _)| text.clone()).collect();
                let is_plain = !keys.is_empty() || values.iter().any(|it| it.has_aggregate);
                return if is_plain { Ok(Some(keys)) } else { lacking("GROUP BY ALL of constants") };
            }
        };
        let is_grouped = !listed.is_empty() || self.select.having.is_some() || values.iter().any(|it| it.has_aggregate);
        let listed = listed
            .iter()
            .flat_map(|key| if let Expr::Tuple(keys) = key { &keys[..] } else { std::slice::from_ref(key) });
        let key = |mut key: &Expr| {
            while let Expr::Nested(inner) = key {
                key = inner;
            }
            let is_set = matches!(key, Expr::Rollup(_) | Expr::Cube(_) | Expr::GroupingSets(_))
                || matches!(called(key).as_deref(), Some("rollup" | "cube"));
            match key {
                _ if is_set => lacking("ROLLUP, CUBE or GROUPING SETS"),
                Expr::Value(value) if matches!(value.value, Value::Number(..)) => {
                    let position = value.to_string().parse::<usize>().ok().and_then(|it| it.checked_sub(1));
                    let column = position.and_then(|position| columns.get(position));
                    column.map(|(_, text)| text.clone()).ok_or(format!("it groups by the number {value}"))
                }
                _ => self.text(key),
            }
        };
        let keys: Vec<String> = listed.map(key).collect::<Result<_, _>>()?;
        Ok(is_grouped.then_some(keys))
    }

    /// Outside an aggregate, an alias here comes before a column that is no key.
    fn having(&self, keys: &[String]) -> Result<Vec<String>, Why> {
        let filter = |condition: &Expr| {
            let (text, mut outside) = (self.printed(condition)?, Vec::new());
            ungrouped(&mut Expr::clone(&parsed(&text)?.tree), &mut outside);
            let prefers_alias = |index, column: &str| outside.contains(&index) && !keys.iter().any(|key| key == column);
            let text = resolved_with(&text, &self.scope, &self.aliases, &prefers_alias)?;
            // One on keys alone applies before the rows are grouped, which comes to the same.
            let expression = parsed(&text)?;
            if expression.has_aggregate || (!keys.is_empty() && !expression.varies) {
                Ok(text)
            } else {
                lacking("HAVING without an aggregate")
            }
        };
        self.select.having.iter().flat_map(conjuncts).map(filter).collect()
    }

    /// It stays whole, since a part without a window would apply before the windows.
    fn qualify(&self) -> Result<Option<String>, Why> {
        let Some(condition) = &self.select.qualify else { return Ok(None) };
        let text = self.text(condition)?;
        if parsed(&text)?.has_window { Ok(Some(text)) } else { lacking("QUALIFY without a window function") }
    }
}
