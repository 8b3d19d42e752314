//! Puts a dataset's joins in an order, since ODI needs none.

use super::graph::{Clause, Kind, Mapping, Sql};
use crate::project::JoinKind;

/// A clause, with all the members that it needs.
struct Pending {
    clause: Clause,
    members: Vec<usize>,
}

impl Pending {
    /// The member that it fills with NULLs.
    fn optional(&self) -> Option<usize> {
        match (self.clause.kind, self.clause.sides) {
            (JoinKind::Left, Some([_, optional])) | (JoinKind::Right, Some([optional, _])) => Some(optional),
            _ => None,
        }
    }

    fn is_outer(&self) -> bool {
        !matches!(self.clause.kind, JoinKind::Inner | JoinKind::Cross)
    }
}

/// As Oracle reads `(+)`: an optional member comes after all that it is joined to, and before any inner join on it.
pub fn in_any_order(mapping: &mut Mapping, members: &[usize], clauses: Vec<Clause>) -> usize {
    let pend = |clause: Clause| {
        let named = mapping.named_by(members, &clause.condition);
        Pending { members: named.into_iter().chain(clause.sides.into_iter().flatten()).collect(), clause }
    };
    let mut pending: Vec<Pending> = clauses.into_iter().map(pend).collect();
    let (mut waiting, mut joined, mut result) = (members.to_vec(), Vec::new(), None);
    while !waiting.is_empty() {
        let next =
            waiting.iter().enumerate().find_map(|(at, member)| Some((at, attaching(&pending, &joined, *member)?)));
        let is_optional = |member: &usize| pending.iter().any(|it| it.optional() == Some(*member));
        let first = || (waiting.iter().position(|member| !is_optional(member)).unwrap_or(0), Vec::new());
        let (at, used) = next.unwrap_or_else(first);
        let member = waiting.remove(at);
        let mut used: Vec<Pending> = used.into_iter().rev().map(|at| pending.remove(at)).collect();
        used.reverse();
        joined.push(member);
        result = Some(result.map_or(member, |left| attach(mapping, [left, member], &used)));
    }
    let mut result = result.unwrap_or_else(|| mapping.unknown("source", Vec::new(), "it has no source", ""));
    for left_over in pending {
        result = close(mapping, result, left_over.clause);
    }
    result
}

/// The positions of the clauses by which a member can be joined now.
fn attaching(pending: &[Pending], joined: &[usize], member: usize) -> Option<Vec<usize>> {
    let is_ready = |at: &usize| {
        let members = &pending[*at].members;
        members.iter().any(|it| joined.contains(it)) && members.iter().all(|it| *it == member || joined.contains(it))
    };
    let own = |is_it: &dyn Fn(&Pending) -> bool| -> Vec<usize> {
        (0..pending.len()).filter(|at| pending[*at].members.contains(&member) && is_it(&pending[*at])).collect()
    };
    let outer = own(&|it| it.optional() == Some(member));
    if !outer.is_empty() {
        return outer.iter().all(is_ready).then_some(outer);
    }
    let ready =
        |all: Vec<usize>| Some(all.into_iter().filter(is_ready).collect::<Vec<_>>()).filter(|it| !it.is_empty());
    ready(own(&|it| it.clause.kind == JoinKind::Full)).or_else(|| ready(own(&|it| !it.is_outer())))
}

fn attach(mapping: &mut Mapping, sides: [usize; 2], used: &[Pending]) -> usize {
    let conditions: Vec<&Sql> = used.iter().map(|it| &it.clause.condition).filter(|it| !it.is_empty()).collect();
    let condition = Sql::combined(&conditions, "AND");
    let kind = match used.first() {
        Some(first) if first.clause.lookup.is_some() && first.is_outer() => {
            Kind::Lookup(condition, first.clause.lookup == Some(true))
        }
        Some(first) if first.optional().is_some() => Kind::Join(JoinKind::Left, condition),
        Some(first) if first.is_outer() => Kind::Join(JoinKind::Full, condition),
        Some(_) if !condition.is_empty() => Kind::Join(JoinKind::Inner, condition),
        Some(_) => Kind::Join(JoinKind::Cross, condition),
        None => {
            let alias = &mapping.nodes[sides[1]].alias;
            mapping.entry.assume(format!("No join leads to `{alias}`, so it is paired with every row."));
            Kind::Join(JoinKind::Cross, condition)
        }
    };
    mapping.add("join", sides.to_vec(), kind)
}

/// A clause among members that are joined already.
fn close(mapping: &mut Mapping, input: usize, clause: Clause) -> usize {
    match clause.kind {
        JoinKind::Inner | JoinKind::Cross if clause.condition.is_empty() => input,
        JoinKind::Inner | JoinKind::Cross => mapping.add("filter", vec![input], Kind::Filter(clause.condition)),
        _ => mapping.unknown("join", vec![input], "its outer joins have no order", &clause.condition.original),
    }
}

/// Each clause has its sides, which stand for all that earlier ones attached to them.
pub fn in_order(mapping: &mut Mapping, members: &[usize], clauses: Vec<Clause>) -> usize {
    // For each member, the node that holds it by now.
    let mut holders = members.to_vec();
    for clause in clauses {
        let holder = |side: usize| members.iter().position(|it| *it == side).map(|at| holders[at]);
        let Some((left, right)) = clause.sides.and_then(|[left, right]| holder(left).zip(holder(right))) else {
            continue;
        };
        let node = match clause.kind {
            _ if left == right => close(mapping, left, clause),
            JoinKind::Left if clause.lookup.is_some() => {
                mapping.add("join", vec![left, right], Kind::Lookup(clause.condition, clause.lookup == Some(true)))
            }
            kind => mapping.add("join", vec![left, right], Kind::Join(kind, clause.condition)),
        };
        holders.iter_mut().filter(|it| [left, right].contains(it)).for_each(|it| *it = node);
    }
    let mut apart = Vec::new();
    for holder in holders {
        if !apart.contains(&holder) {
            apart.push(holder);
        }
    }
    in_any_order(mapping, &apart, Vec::new())
}
