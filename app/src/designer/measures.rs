//! What the data says of a join, a filter or a column, on the canvas and in the inspector.

use leptos::prelude::*;
use starwright_core::design::canvas::{Part, Spot};
use starwright_core::flow::{Branch, Input, Node};
use starwright_core::inspect::row_counts::{Pairing, RowCounts};
use starwright_core::words::{counted, grouped};

use super::Designer;
use super::counts::Counted;
use crate::state::{Derived, latest};
use crate::ui::{self, heading, hint};

/// What a column is called in its node's rows.
pub fn field_of(spot: &Spot) -> Option<String> {
    let column = spot.column.as_ref()?;
    Some(if let Part::Source(alias) = &spot.part { format!("{alias}.{column}") } else { column.clone() })
}

#[derive(Clone, PartialEq)]
struct Measured {
    tally: RowCounts,
    is_of_sample: bool,
    /// The aliases on each side of a join.
    sides: [String; 2],
    pairing: Option<Pairing>,
}

fn aliases(branch: &Branch, input: Input) -> Vec<&str> {
    match input {
        Input::Source(index) => branch.sources.get(index).map(|source| source.alias.as_str()).into_iter().collect(),
        Input::Join(index) => {
            let sides = branch.joins.get(index).into_iter().flat_map(|join| [Some(join.left), join.right]);
            sides.flatten().flat_map(|side| aliases(branch, side)).collect()
        }
    }
}

/// The error is what is known instead.
fn measured(designer: Designer, part: Part) -> Derived<Option<Result<Measured, Counted>>> {
    Derived::new(move || {
        let (dataset, flow) = (designer.site.read().dataset, designer.analysis.flow.get());
        let (node, branch) = (designer.node(&part), flow.body.branches.get(dataset)?);
        let (tally, is_of_sample) = match designer.analysis.counts.of(&node)? {
            Counted::All(counts) => (RowCounts::read(&counts)?, false),
            Counted::Sample(counts) => (RowCounts::read(&counts)?, true),
            other => return Some(Err(other)),
        };
        let join = branch.joins.iter().find(|join| node == Node::Join { dataset, index: join.index });
        let sides = [join.map(|join| join.left), join.and_then(|join| join.right)];
        let sides = sides.map(|side| side.map(|side| aliases(branch, side).join(" ⋈ ")).unwrap_or_default());
        Some(Ok(Measured { tally, is_of_sample, sides, pairing: join.and_then(|join| tally.pairing(join.kind)) }))
    })
}

pub fn extent(is_of_sample: bool) -> AnyView {
    heading(if is_of_sample { "On a sample" } else { "On all rows" })
}

fn share(tally: RowCounts) -> String {
    percent(tally.rows_out, tally.rows_in)
}

/// Only all is 100%, and only none is 0%.
pub fn percent(rows_out: u64, rows_in: u64) -> String {
    match (rows_out * 100 + rows_in / 2).checked_div(rows_in) {
        None => "no rows".to_owned(),
        Some(0) if rows_out > 0 => "<1%".to_owned(),
        Some(100) if rows_out < rows_in => ">99%".to_owned(),
        Some(percent) => format!("{percent}%"),
    }
}

pub fn in_pill(designer: Designer, part: &Part) -> AnyView {
    let (is_join, measured) = (matches!(part, Part::Join(_)), measured(designer, part.clone()));
    let text = move || {
        let Measured { tally, is_of_sample, pairing, .. } = match measured.get()? {
            Ok(measured) => measured,
            Err(unknown) => {
                return Some(view! { <span title=unknown.excuse().1>{unknown.excuse().0}</span> }.into_any());
            }
        };
        let (unmatched, right_bad) = tally.partners.map_or((0, 0), |it| (it.left_unmatched, it.right_bad));
        let notes =
            [(unmatched, "unmatched"), (tally.bad + right_bad, "bad")].into_iter().filter(|(rows, _)| *rows > 0);
        let notes: Vec<String> = notes.map(|(rows, word)| format!("{} {word}", grouped(rows))).collect();
        let note = if is_of_sample { "of a sample".to_owned() } else { notes.join(" · ") };
        let note = (!note.is_empty()).then(|| view! { <span class="unmatched">{format!(" {note}")}</span> });
        if !is_join {
            return Some(view! { <span>"keeps "{share(tally)}</span>{note} }.into_any());
        }
        let view = view! {
            <span>{format!("{} → {}", grouped(tally.rows_in), grouped(tally.rows_out))}</span>
            {note}
            {pairing.is_some_and(Pairing::multiplies).then(|| view! { <span class="warning" role="img" aria-label="multiplies rows" title="Multiplies rows">" ▲"</span> })}
        };
        Some(view.into_any())
    };
    view! { <small class="tally" aria-busy=move || designer.analysis.counts.is_busy().get().to_string()>{text}</small> }
        .into_any()
}

/// Repeating one side is what most joins are for, so only repeating both is a warning.
fn repeats(pairing: Pairing, left: &str, right: &str) -> Option<AnyView> {
    if pairing.multiplies() {
        let text = format!(
            "▲ This join multiplies rows: {} of {left} and {} of {right} make {}. A total over either would count some more than once.",
            counted(pairing.left, "row"),
            grouped(pairing.right),
            grouped(pairing.pairs),
        );
        return Some(view! { <p class="problem warning">{text}</p> }.into_any());
    }
    let (one, many) = if pairing.left < pairing.right { (left, right) } else { (right, left) };
    let text = format!("One {one} to many {many}: a total over {one} would count some rows more than once.");
    (pairing.left != pairing.right).then(|| hint(text))
}

pub fn tally(designer: Designer, part: Part) -> AnyView {
    let (is_join, measured) = (matches!(part, Part::Join(_)), measured(designer, part));
    let shown = move || {
        let Measured { tally, is_of_sample, sides: [left, right], pairing } = match measured.get()? {
            Ok(measured) => measured,
            Err(unknown) => return Some(hint(unknown.excuse().1)),
        };
        let line = |name: String, rows_in, unmatched| {
            view! { <tr><th scope="row">{name}</th><td>{grouped(rows_in)}</td><td>{grouped(unmatched)}</td></tr> }
        };
        let sides = tally.partners.map(|it| {
            view! {
                <table>
                    <thead><tr><td></td><th scope="col">"rows in"</th><th scope="col">"unmatched"</th></tr></thead>
                    <tbody>{line(left.clone(), tally.rows_in, it.left_unmatched)}{line(right.clone(), it.right_in, it.right_unmatched)}</tbody>
                </table>
            }
        });
        let outcome = match is_join && sides.is_some() {
            true => format!("{} out", counted(tally.rows_out, "row")),
            false => {
                format!("Keeps {} of {} ({})", grouped(tally.rows_out), counted(tally.rows_in, "row"), share(tally))
            }
        };
        let bad = tally.bad + tally.partners.map_or(0, |it| it.right_bad);
        let bad = (bad > 0).then(|| hint(format!("Not judged, because of a bad value: {}.", counted(bad, "row"))));
        Some(
            view! { {extent(is_of_sample)}{sides}<p>{outcome}</p>{bad}{pairing.and_then(|it| repeats(it, &left, &right))} }
                .into_any(),
        )
    };
    view! { <div class="tally" aria-busy=move || designer.analysis.counts.is_busy().get().to_string()>{shown}</div> }
        .into_any()
}

/// Of the selected column, if one is.
pub fn profile(designer: Designer) -> AnyView {
    let profile = latest(move || {
        let spot = designer.selection.get()?;
        let (node, field) = (designer.node(&spot.part), field_of(&spot)?);
        designer.analysis.work.afterwards(|sampled| async move { sampled.profile(&node, &field).await })
    });
    let shown = move || {
        let body = match profile.answer.get() {
            Some(Ok(found)) => ui::profile::view(&found?),
            Some(Err(error)) => hint(format!("There is none, because of this: {error}")),
            None => profile.is_busy.get().then(|| hint("Computing…"))?,
        };
        let is_target = designer.selection.read().as_ref().is_some_and(|spot| spot.part == Part::Target);
        let title =
            match (designer.analysis.work.is_partial(), is_target && designer.interface(|it| it.datasets.len() > 1)) {
                (true, true) => "Profile of this dataset's sample",
                (true, false) => "Profile of a sample",
                (false, true) => "Profile of this dataset",
                (false, false) => "Profile",
            };
        Some(view! { {heading(title)}<div class="profile-room">{body}</div> })
    };
    view! { <div aria-busy=move || profile.is_busy.get().to_string()>{shown}</div> }.into_any()
}
