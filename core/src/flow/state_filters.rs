//! The filters on the state of a row, such as `status <> 'void'`. A stored row leaves the target when its source row
//! stops passing one. Deleting a good row is worse than keeping a stale one, so any doubt keeps a filter off this list.

use super::{
    Body, Bound, Branch, CHANGED_ON, ColumnUse, Filter, Flow, Level, Mapping, Origin, Target, WATERMARK, is_sequence,
};
use crate::expr::{Expression, column_text};
use crate::project::{Filtered, HIDDEN, Missing, SetOperator};

/// A filter, or a part of one that `AND` joins, that compares the columns of one source with constants.
///
/// Most are tested row by row. Those beneath a step that groups, combines or is used twice, or beneath a key from a
/// window function, can't be. Together they are the last state filter, which a key fails if only the
/// [flow without them](Flow::widest) gives it.
#[derive(Clone, Debug, PartialEq)]
pub struct StateFilter {
    pub conditions: Vec<Bound>,
    /// It changes when a condition is edited.
    pub mark: String,
    /// Whether it is known that all source rows of a key are one row at different times.
    pub has_one_row: bool,
    /// The way down to one that is tested row by row: the interface's dataset, and the source there and in each step.
    path: Option<(usize, Vec<usize>)>,
}

impl StateFilter {
    /// The column of [`Flow::unfiltered`] that says whether a row passes the filter at this position.
    pub fn column(position: usize) -> String {
        format!("{HIDDEN} passes {}", position + 1)
    }

    pub fn is_by_key(&self) -> bool {
        self.path.is_none()
    }

    pub fn is_equality(&self) -> bool {
        self.conditions.iter().any(|it| it.expression.is_equality())
    }
}

pub(super) fn of(flow: &Flow, target: &Target) -> Vec<StateFilter> {
    let (load, body) = (&target.load, &flow.body);
    let applies = load.strategy.takes("filtered") && (load.filtered, load.missing) == (Filtered::Remove, Missing::Keep);
    // A key or a time that a window function gives would be another without the filter.
    let mut mappings = body.branches.iter().flat_map(|branch| &branch.mappings);
    let shifts = mappings.any(|it| identifies(target, &it.column) && it.value.level() == Level::Window);
    // The row that shares a member fails a filter, and has the key of the member's own.
    if !applies || target.key.is_none() || target.shared.is_some() {
        return Vec::new();
    }
    let mut all = Vec::new();
    for (dataset, branch) in body.branches.iter().enumerate().filter(|(dataset, branch)| adds(*dataset, branch)) {
        let columns = branch.mappings.iter().map(|it| (&it.column, identifies(target, &it.column))).collect();
        let has_one_row =
            branch.is_grouped || load.deletes || load.sequence > usize::from(target.file_column.is_some());
        let way = Way { path: (!shifts).then(|| (dataset, Vec::new())), has_one_row, hides_repeats: false };
        search(flow, branch, &columns, &way, &mut all);
    }
    let (by_key, mut all): (Vec<_>, Vec<_>) = all.into_iter().partition(StateFilter::is_by_key);
    all.extend(by_key.into_iter().reduce(|a, b| StateFilter {
        conditions: [a.conditions, b.conditions].concat(),
        mark: a.mark + &b.mark,
        has_one_row: a.has_one_row && b.has_one_row,
        path: None,
    }));
    all
}

/// Whether a dataset gives rows to the result, rather than taking some away.
fn adds(dataset: usize, branch: &Branch) -> bool {
    dataset == 0 || matches!(branch.operator, SetOperator::Union | SetOperator::UnionAll)
}

/// Whether a column of the result tells which row it is, or when.
fn identifies(target: &Target, column: &String) -> bool {
    target.key_columns().contains(column) || column == CHANGED_ON || column == WATERMARK || is_sequence(column)
}

/// What lies between the target and a dataset.
#[derive(Clone)]
struct Way {
    path: Option<(usize, Vec<usize>)>,
    has_one_row: bool,
    /// A step may make one row of a key's several, so nothing shows that a filter picks among them.
    hides_repeats: bool,
}

/// `columns` are those of the dataset that reach the target, each with whether it [`identifies`] a row.
fn search(flow: &Flow, branch: &Branch, columns: &Vec<(&String, bool)>, way: &Way, found: &mut Vec<StateFilter>) {
    for (position, is_optional) in branch.joined_sources() {
        let source = &branch.sources[position];
        let of_source = |bound: &'_ Bound| {
            let own = bound.columns.iter().filter(|used| used.alias.as_ref() == Some(&source.alias));
            own.map(|used| used.column.clone()).collect::<Vec<_>>()
        };
        let mut used = Vec::new();
        for (column, identifies) in columns {
            let mappings = branch.mappings.iter().filter(|it| it.column == **column);
            used.extend(mappings.flat_map(|it| of_source(&it.value)).map(|it| (it, *identifies)));
        }
        // A source that gives the target nothing is a control table.
        if is_optional || used.is_empty() {
            continue;
        }
        let joined = branch.joins.iter().filter_map(|join| join.condition.as_ref()).flat_map(of_source);
        used.extend(joined.map(|column| (column, true)));

        let mut way = way.clone();
        way.path.iter_mut().for_each(|(_, path)| path.push(position));
        let inner_path = way.path.clone().filter(|_| flow.uses_of(source.origin) == 1);
        let mut filters: Vec<_> = branch.filters.iter().map(|it| (&it.condition, &way.path)).collect();
        match source.origin {
            Origin::Step(step) => {
                let (step, columns) = (&flow.steps[step], used.iter().map(|(name, is)| (name, *is)).collect());
                let merges_rows =
                    step.distinct || step.branches.iter().skip(1).any(|it| it.operator == SetOperator::Union);
                for (_, branch) in step.branches.iter().enumerate().filter(|(dataset, branch)| adds(*dataset, branch)) {
                    let inner = Way {
                        path: inner_path.clone().filter(|_| step.is_row_by_row()),
                        has_one_row: way.has_one_row || branch.is_grouped,
                        hides_repeats: way.hides_repeats || merges_rows || flow.has_windows(),
                    };
                    search(flow, branch, &columns, &inner, found);
                }
            }
            Origin::Read(index) => {
                let read = &flow.reads[index];
                let key = read.datastore.load_key();
                if key.iter().all(|column| used.contains(&((*column).to_owned(), true))) {
                    way.has_one_row |= !key.is_empty();
                } else if !way.has_one_row {
                    // Its own key allows several rows for one of the target's, among which a filter may pick.
                    continue;
                }
                filters.extend(read.filters.iter().map(|it| (it, &inner_path)));
            }
        }
        for (filter, path) in filters.into_iter().filter(|(it, _)| it.level() == Level::Row) {
            for condition in filter.conjuncts() {
                let is_own = |used: &ColumnUse| used.alias.as_ref().is_none_or(|alias| *alias == source.alias);
                let may_pick_unseen =
                    path.is_none() && way.hides_repeats && !way.has_one_row && condition.expression.is_equality();
                let is_of_state =
                    condition.expression.compares_with_constants() && condition.columns.iter().all(is_own);
                let tested = condition.columns.iter().map(|it| &it.column).collect();
                let given = used.iter().map(|(column, _)| column).collect();
                let beneath = mappings_behind(flow, source.origin, [tested, given]);
                if let Some(beneath) = beneath.filter(|_| is_of_state && !may_pick_unseen) {
                    let mark = [&condition].into_iter().chain(beneath).map(|it| flow.condition_mark(it)).collect();
                    let has_one_row = way.has_one_row;
                    found.push(StateFilter { conditions: vec![condition], mark, has_one_row, path: path.clone() });
                }
            }
        }
    }
}

/// The mappings from which a step has the columns that are `tested`. Those are part of the filter, so there is `None` if
/// they take the clock, a variable, other rows, or a source that has no part in the columns `given` to the target.
fn mappings_behind<'a>(flow: &'a Flow, origin: Origin, [tested, given]: [Vec<&String>; 2]) -> Option<Vec<&'a Bound>> {
    let Origin::Step(step) = origin else { return Some(Vec::new()) };
    if let Some(query) = flow.query_of(origin) {
        return query.select.as_ref().filter(|it| !it.varies && it.variables.is_empty()).map(|_| Vec::new());
    }
    let mut all = Vec::new();
    for branch in &flow.steps[step].branches {
        let values = |columns: &[&String]| -> Vec<&'a Bound> {
            branch.mappings.iter().filter(|it| columns.contains(&&it.column)).map(|it| &it.value).collect()
        };
        let [tested, given] = [&tested, &given].map(|columns| values(columns));
        let varies = |it: &&Bound| it.expression.varies || !it.variables.is_empty() || it.level() == Level::Window;
        if tested.iter().any(varies) || tested.iter().flat_map(|it| &it.columns).any(|used| branch.is_lookup(used)) {
            return None;
        }
        for source in &branch.sources {
            let columns = [&tested, &given].map(|values| {
                let own =
                    values.iter().flat_map(|it| &it.columns).filter(|it| it.alias.as_ref() == Some(&source.alias));
                own.map(|it| &it.column).collect::<Vec<_>>()
            });
            if !columns[0].is_empty() {
                let gives_nothing = columns[1].is_empty();
                all.extend(mappings_behind(flow, source.origin, columns).filter(|_| !gives_nothing)?);
            }
        }
        all.extend(tested);
    }
    Some(all)
}

impl Flow {
    pub fn state_filters(&self) -> &[StateFilter] {
        self.target.as_ref().map_or(&[], |target| &target.state_filters)
    }

    fn uses_of(&self, origin: Origin) -> usize {
        let sources = self.branches().flat_map(|it| &it.sources).filter(|it| it.origin == origin);
        sources.count() + self.lookups().filter(|it| Origin::Read(it.read) == origin).count()
    }

    /// The flow that gives every row's key and time, and in place of each state filter that is tested row by row
    /// whether the row passes it.
    pub fn unfiltered(&self) -> Option<Flow> {
        self.without(|filter| !filter.is_by_key())
    }

    /// The same without the other state filters too. `None` if there are no others.
    pub fn widest(&self) -> Option<Flow> {
        self.state_filters().last().filter(|it| it.is_by_key()).and_then(|_| self.without(|_| true))
    }

    fn without(&self, goes: impl Fn(&StateFilter) -> bool) -> Option<Flow> {
        let (mut flow, mut target) = (self.clone(), self.target.clone()?);
        let others = |condition: &Bound| {
            let mut parts = condition.conjuncts();
            parts.retain(|part| !self.state_filters().iter().any(|it| goes(it) && it.conditions.contains(part)));
            parts
        };
        for read in &mut flow.reads {
            read.filters = read.filters.iter().flat_map(others).collect();
        }
        flow.body.branches.iter_mut().for_each(|branch| branch.filters.retain(|it| it.condition.level() == Level::Row));
        for branch in flow.steps.iter_mut().chain([&mut flow.body]).flat_map(|body| &mut body.branches) {
            let parts = |filter: &Filter| match filter.condition.level() {
                Level::Row => {
                    others(&filter.condition).into_iter().map(|condition| Filter { condition, ..*filter }).collect()
                }
                _ => vec![filter.clone()],
            };
            branch.filters = branch.filters.iter().flat_map(parts).collect();
        }
        flow.body.columns.retain(|column| identifies(&target, column));
        flow.body.distinct = false;
        for branch in &mut flow.body.branches {
            branch.mappings.retain(|it| identifies(&target, &it.column));
            let values =
                branch.mappings.iter().map(|it| &it.value).chain(branch.filters.iter().map(|it| &it.condition));
            branch.lookups = branch.lookups_behind(values).into_iter().rev().map(|(_, it)| it.clone()).collect();
        }
        for (position, filter) in self.state_filters().iter().enumerate() {
            let (Some((dataset, path)), [condition]) = (&filter.path, &filter.conditions[..]) else { continue };
            let column = StateFilter::column(position);
            target.add_column(&column, "BOOLEAN", false);
            let mut steps = std::mem::take(&mut flow.steps);
            add_test(&mut steps, &mut flow.body, *dataset, (path, condition), &column)?;
            flow.steps = steps;
        }
        let adding = flow.body.branches.into_iter().enumerate().filter(|(dataset, branch)| adds(*dataset, branch));
        flow.body.branches = adding.map(|(_, branch)| Branch { operator: SetOperator::UnionAll, ..branch }).collect();
        Some(Flow { target: Some(target), constraints: Vec::new(), ..flow })
    }
}

/// Maps a condition to a column, in the dataset at the end of `path` and from there on up. A group passes if a row does.
fn add_test(
    steps: &mut [Body],
    body: &mut Body,
    dataset: usize,
    (path, condition): (&[usize], &Bound),
    column: &str,
) -> Option<()> {
    let branch = &mut body.branches[dataset];
    let (source, mut value) = (branch.sources[*path.first()?].clone(), condition.clone());
    if let (Origin::Step(step), rest @ [_, ..]) = (source.origin, &path[1..]) {
        let (earlier, [own, ..]) = steps.split_at_mut(step) else { return None };
        add_test(earlier, own, 0, (rest, condition), column)?;
        value.expression = Expression::parse(&column_text(&source.alias, "passes")).ok()?;
        value.columns = vec![ColumnUse { alias: None, column: column.to_owned(), fields: Vec::new() }];
    }
    value.columns.iter_mut().for_each(|used| used.alias = Some(source.alias.clone()));
    value.expression =
        value.expression.within(if branch.is_grouped { "bool_or((x) IS TRUE)" } else { "(x) IS TRUE" })?;
    branch.mappings.push(Mapping { column: column.to_owned(), value });
    body.columns.push(column.to_owned());
    Some(())
}
