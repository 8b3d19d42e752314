//! What a row of the preview stands for, when it is traced.

use starwright_core::api::{RowValues, Traced};
use starwright_core::flow::{Flow, Node, Origin, is_bookkeeping};

/// A mapped row is traced back. Any other is followed from its first source on.
pub fn subject(flow: &Flow, node: &Node, mut values: RowValues) -> Option<Traced> {
    let (dataset, alias) = match node {
        Node::Source { dataset, alias } => (*dataset, Some(alias)),
        Node::Join { dataset, .. } | Node::Filter { dataset, .. } | Node::Lookup { dataset, .. } => (*dataset, None),
        Node::Mapping { dataset } => (*dataset, None),
        Node::Result => (0, None),
    };
    let of_source = |own: &String| -> RowValues {
        let prefix = format!("{own}.");
        values
            .iter()
            .filter_map(|(name, value)| Some((name.strip_prefix(&prefix)?.to_owned(), value.clone())))
            .collect()
    };
    let sources =
        flow.body.branches.get(dataset)?.sources.iter().filter(|it| alias.is_none_or(|alias| it.alias == *alias));
    let mut sources = sources.map(|source| (source.origin, of_source(&source.alias)));
    // An outer join may have found no row of a source.
    match sources.find(|(_, values)| values.iter().any(|(_, value)| value.is_some())) {
        Some((Origin::Read(read), values)) => {
            Some(Traced::Row { datastore: flow.reads[read].reference.clone(), values })
        }
        Some((origin, _)) if flow.query_of(origin).is_some() => None,
        Some((Origin::Step(step), values)) => Some(Traced::Result { interface: flow.steps[step].name.clone(), values }),
        None => {
            values.retain(|(name, _)| flow.body.columns.contains(name) && !is_bookkeeping(name));
            (!values.is_empty()).then(|| Traced::Result { interface: flow.body.name.clone(), values })
        }
    }
}
