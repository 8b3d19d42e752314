//! Every expression of an object, with the column that each of its names stands for.

use std::collections::HashMap;
use std::sync::Arc;

use crate::diagnostic::Place;
use crate::expr::Expression;
use crate::flow::{Bound, ColumnUse, Flow, Lookup, Node, Scope, Values, computes};
use crate::project::{Datastore, DatastoreRef, Object, Project, QUERY_ALIAS, Role, Rule};

pub struct ExpressionSite<'a> {
    pub text: &'a str,
    /// `None` in a datastore's own filters and checks.
    pub node: Option<Node>,
    /// The column that a mapping fills.
    pub column: Option<&'a str>,
    /// A setting under `load` is one text that several datasets may compute. Its sites come last, and share a number.
    pub setting: Option<usize>,
    /// Each alias in sight, with its source or what it looks up. In a datastore's own expressions, its name serves as one.
    /// A query's row has no source.
    pub sources: Arc<[(&'a str, String)]>,
    /// `None` if the text doesn't parse.
    pub expression: Option<Expression>,
    /// One for each reference, or `None` for one that names no single column.
    pub uses: Vec<Option<ColumnUse>>,
}

impl<'a> ExpressionSite<'a> {
    fn new(text: &'a str, sources: &Arc<[(&'a str, String)]>, scope: &Scope, bound: Option<&Bound>) -> Self {
        let expression =
            bound.map(|it| it.expression.clone()).filter(|it| it.is_of(text)).or_else(|| Expression::parse(text).ok());
        // Only the flow knows what a semi join hides, but it leaves out an expression that has any fault.
        let references = expression.iter().flat_map(|expression| &expression.references);
        let uses = match bound {
            Some(bound) => bound.columns.iter().cloned().map(Some).collect(),
            None => references.map(|reference| scope.resolve(reference, &Place::default()).ok()).collect(),
        };
        Self { text, node: None, column: None, setting: None, sources: Arc::clone(sources), expression, uses }
    }

    pub fn dataset(&self) -> Option<usize> {
        match self.node.as_ref()? {
            Node::Source { dataset, .. }
            | Node::Join { dataset, .. }
            | Node::Filter { dataset, .. }
            | Node::Lookup { dataset, .. }
            | Node::Mapping { dataset } => Some(*dataset),
            Node::Result => None,
        }
    }

    /// The alias and the source that a column belongs to.
    pub fn owner(&self, used: &ColumnUse) -> Option<(&'a str, &str)> {
        let found = self.sources.iter().find(|(alias, _)| used.alias.as_ref().is_none_or(|named| named == alias));
        found.map(|(alias, source)| (*alias, source.as_str()))
    }
}

pub fn sites<'a>(project: &'a Project, object: &Object) -> Vec<ExpressionSite<'a>> {
    match object {
        Object::Datastore(reference) => {
            project.datastores.get_key_value(reference).map_or(Vec::new(), |(name, found)| of_datastore(name, found))
        }
        Object::Interface(name) => of_interface(project, name),
        _ => Vec::new(),
    }
}

fn of_datastore<'a>(reference: &'a DatastoreRef, datastore: &'a Datastore) -> Vec<ExpressionSite<'a>> {
    let checks = datastore.constraints.values().filter_map(|constraint| match &constraint.rule {
        Rule::Check(text) => Some(text),
        _ => None,
    });
    let sources = [(reference.name.as_str(), reference.to_string())].into();
    let scope = Scope::of_datastore(reference, datastore);
    datastore.filters.iter().chain(checks).map(|text| ExpressionSite::new(text, &sources, &scope, None)).collect()
}

fn of_interface<'a>(project: &'a Project, name: &str) -> Vec<ExpressionSite<'a>> {
    let flow = Flow::analyse(project, name, &Values::default());
    let Some(interface) = project.interfaces.get(name) else { return Vec::new() };
    let target = interface.target.as_ref().and_then(|target| project.datastores.get(target));
    let period = target.and_then(|target| target.with_role(Role::Period)).map(|(name, _)| name.as_str());
    let (mut sites, mut shared) = (Vec::new(), Vec::new());
    for (dataset, (written, branch)) in interface.datasets.iter().zip(&flow.body.branches).enumerate() {
        let bounds = (branch.joins.iter().filter_map(|join| join.condition.as_ref()))
            .chain(branch.lookups.iter().flat_map(Lookup::inputs))
            .chain(branch.filters.iter().map(|filter| &filter.condition))
            .chain(branch.mappings.iter().map(|mapping| &mapping.value));
        let bounds: HashMap<&Place, &Bound> = bounds.map(|bound| (&bound.place, bound)).collect();
        let sources = written.sql.iter().map(|_| (QUERY_ALIAS, String::new()));
        let sources = sources.chain(written.inputs().map(|(alias, source)| (alias.as_str(), source))).collect();
        let scope = Scope::of_dataset(project, written);
        let mut add = |text: &'a str, node: Node, keys: &[&str], column: Option<&'a str>| {
            let place = keys.iter().fold(node.place(name), |place, key| place.at(key));
            let site = ExpressionSite::new(text, &sources, &scope, bounds.get(&place).copied());
            sites.push(ExpressionSite { node: Some(node), column, ..site });
        };
        for (index, join) in written.joins.iter().enumerate() {
            add(&join.condition, Node::Join { dataset, index }, &["condition"], None);
        }
        for (index, text) in written.filters.iter().enumerate() {
            add(text, Node::Filter { dataset, index }, &[], None);
        }
        for (column, text) in &written.mappings {
            add(text, Node::Mapping { dataset }, &[column], Some(column));
        }
        for (alias, lookup) in &written.lookups {
            for (keys, text) in lookup.texts() {
                add(text, Node::Lookup { dataset, alias: alias.clone() }, &keys, None);
            }
        }
        let variables = interface.load.variables().map(|text| ("", None, text));
        for (number, (key, _, text)) in interface.load.expressions().chain(variables).enumerate() {
            if dataset == 0 || computes(&scope, text) {
                let (node, column) = (Some(Node::Mapping { dataset }), period.filter(|_| key == "date"));
                shared.push(ExpressionSite {
                    node,
                    column,
                    setting: Some(number),
                    ..ExpressionSite::new(text, &sources, &scope, None)
                });
            }
        }
    }
    shared.sort_by_key(|site| site.setting);
    sites.extend(shared);
    sites
}

/// The texts of [`sites`], in the same order. The sites of a setting have one between them.
pub fn texts_mut<'a>(project: &'a mut Project, object: &Object) -> Vec<&'a mut String> {
    let mut texts = Vec::new();
    if let Object::Datastore(reference) = object
        && let Some(datastore) = project.datastores.get_mut(reference).map(Arc::make_mut)
    {
        texts.extend(&mut datastore.filters);
        for constraint in datastore.constraints.values_mut() {
            if let Rule::Check(text) = &mut constraint.rule {
                texts.push(text);
            }
        }
        return texts;
    }
    if let Object::Interface(name) = object
        && let Some(interface) = project.interfaces.get_mut(name).map(Arc::make_mut)
    {
        for dataset in &mut interface.datasets {
            texts.extend(dataset.joins.iter_mut().map(|join| &mut join.condition));
            texts.extend(dataset.filters.iter_mut().chain(dataset.mappings.values_mut()));
            texts.extend(dataset.lookups.values_mut().flat_map(|lookup| lookup.texts_mut()));
        }
        texts.extend(interface.load.texts_mut());
    }
    texts
}
