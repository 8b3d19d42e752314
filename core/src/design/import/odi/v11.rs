//! Reads an 11g interface.

use super::catalogue::Catalogue;
use super::export::{Export, Row, ordered, truth};
use super::graph::{Clause, Kind, Mapping, Module, Output, Sql, TargetColumn};
use super::report::Failure;
use super::types::Declared;
use super::{datastores, joins, modules, secrets, text};
use crate::design::import::oracle::sequence;
use crate::project::{JoinKind, MAX_SOURCES, RowLimit, SetOperator, same_name};

/// The alias of what the datasets give together.
const FLOW: &str = "flow";

pub fn read(export: &Export, catalogue: &mut Catalogue, origin: &str, row: &Row) -> Mapping {
    let description = secrets::description(export.text(row, "ITxtPopLib"));
    let mut mapping = Mapping::new("interface", origin, row.get("PopName"), description);
    let table = table_of(export, catalogue, row);
    let mut datasets = ordered(export.parts(row, "SnpDataSet", "IPop"), "DsOrder");
    // Before 11g an interface held its sources itself.
    let id = if datasets.is_empty() { "IPop" } else { "IDataSet" };
    datasets.extend(datasets.is_empty().then_some(row));
    let inputs: Vec<usize> = datasets.iter().map(|it| dataset(export, catalogue, &mut mapping, it, id)).collect();

    let mut output =
        Output { alias: row.get("TableName").to_owned(), table, module: module(export, row), ..Output::default() };
    let is_plain = datasets.len() == 1 && !row.is("DistinctRows");
    let mut flows = vec![Vec::new(); datasets.len()];
    for column in ordered(export.parts(row, "SnpPopCol", "IPop"), "Pos").into_iter().filter(|it| it.is_on("IndEnable"))
    {
        let (name, given) = (column.get("ColName"), export.parts(column, "SnpPopMapping", "IPopCol"));
        let own = Sql::from(export.text(column, "ITxtMap"));
        let of = |dataset: &&Row| {
            let given = given.iter().find(|it| it.get("IDataSet") == dataset.get("IDataSet"));
            given.map(|it| Sql::from(export.text(it, "ITxtMap"))).unwrap_or_default()
        };
        let mut each: Vec<Sql> = datasets.iter().map(of).collect();
        let is_on_target = !own.is_empty() && (column.get("ExeDb") == "T" || each.iter().all(Sql::is_empty));
        if is_on_target {
            each.fill(own.clone());
        }
        let Some(first) = each.iter().find(|it| !it.is_empty()).cloned() else { continue };
        let is_same_in_all = each.iter().all(|it| *it == first) && text::columns(&first.text).is_empty();
        let sql = if is_plain || (is_on_target && is_same_in_all) || sequence(&first.text).is_some() {
            first
        } else {
            flows.iter_mut().zip(each).for_each(|(flow, sql)| flow.push((name.to_owned(), sql)));
            Sql::column(FLOW, name)
        };
        if let Some(table) = table {
            catalogue.tables[table].mention(name, declared(column));
        }
        output.key.extend(column.is("IndKeyUpd").then(|| name.to_owned()));
        let (is_inserted, is_updated) = (column.is_on("IndIns"), column.is_on("IndUpd"));
        output.columns.push(TargetColumn {
            name: name.to_owned(),
            sql,
            is_inserted,
            is_updated,
            is_required: column.is("CheckNotNull"),
        });
    }
    output.input = if is_plain { inputs[0] } else { combined(&mut mapping, row, &datasets, inputs, flows) };
    if let Some(table) = table.filter(|_| output.key.is_empty()) {
        output.key = datastores::key_named(export, &catalogue.tables[table], row.get("KeyName"));
    }
    output.max_errors = row.number("MaxErr").and_then(|most| match row.is("MaxErrPrct") {
        true => Some(RowLimit::Percent(most.clamp(0, 100) as f64)),
        false => most.try_into().ok().map(RowLimit::Count),
    });
    output.failures.extend(row.has("IPartition").then(|| Failure::new("it loads one partition of its target", "")));
    if export.parts(row, "SnpPopConstraint", "IPop").iter().any(|it| !it.is_on("IndCheck")) {
        mapping.entry.assume("It turns a constraint off for itself. Here the datastore's flags decide.");
    }
    if table.is_none() {
        mapping.entry.assume("Its target is temporary, so it is a reusable step, which is computed where it is read.");
    }
    mapping.outputs.push(output);
    mapping
}

fn declared(column: &Row) -> Declared {
    let name = column.get("SourceDt").to_uppercase();
    Declared { name, length: column.number("Longc"), scale: column.number("Scalec") }
}

fn table_of(export: &Export, catalogue: &mut Catalogue, row: &Row) -> Option<usize> {
    if !row.has("ITable") {
        return None;
    }
    let table = catalogue.linked(export, row, "ITable").unwrap_or_else(|| {
        let model = catalogue.model("", row.any(&["ModCode", "LschemaName"]));
        catalogue.table(model, row.get("TableName"))
    });
    Some(table)
}

/// `flows` has each dataset's expressions.
fn combined(
    mapping: &mut Mapping,
    row: &Row,
    datasets: &[&Row],
    inputs: Vec<usize>,
    mut flows: Vec<Vec<(String, Sql)>>,
) -> usize {
    if datasets.len() == 1 {
        return mapping.add(FLOW, inputs, Kind::Distinct(flows.remove(0)));
    }
    let mut parts = Vec::new();
    let mut inputs = inputs;
    for (at, (dataset, flow)) in datasets.iter().zip(flows).enumerate() {
        let operator = if at == 0 { Some(SetOperator::UnionAll) } else { set_operator(dataset.get("DsOperator")) };
        if operator.is_none() {
            inputs[at] =
                mapping.unknown(FLOW, vec![inputs[at]], "its set operator is unknown", dataset.get("DsOperator"));
        }
        parts.push((operator.unwrap_or_default(), flow));
    }
    let columns = parts[0].1.iter().map(|(name, _)| (name.clone(), Sql::column(FLOW, name))).collect();
    let set = mapping.add(FLOW, inputs, Kind::Set(parts));
    if row.is("DistinctRows") { mapping.add(FLOW, vec![set], Kind::Distinct(columns)) } else { set }
}

pub fn set_operator(name: &str) -> Option<SetOperator> {
    match text::code(name).as_str() {
        "UNION" => Some(SetOperator::Union),
        "UNION_ALL" | "UNIONALL" => Some(SetOperator::UnionAll),
        "INTERSECT" => Some(SetOperator::Intersect),
        "MINUS" | "EXCEPT" => Some(SetOperator::Except),
        _ => None,
    }
}

fn dataset(
    export: &Export,
    catalogue: &mut Catalogue,
    mapping: &mut Mapping,
    dataset: &Row,
    id: &'static str,
) -> usize {
    let sources = ordered(export.parts(dataset, "SnpSourceTab", id), "TabOrd");
    if sources.len() > MAX_SOURCES {
        return mapping.unknown("source", Vec::new(), format!("it has over {MAX_SOURCES} sources"), "");
    }
    let members: Vec<usize> = sources.iter().map(|it| source(export, catalogue, mapping, it)).collect();
    let mut rows = ordered(export.parts(dataset, "SnpPopClause", id), "OrdClause");
    rows.retain(|it| it.is_on("IndEnable"));
    let (joins, filters): (Vec<&Row>, Vec<&Row>) =
        rows.into_iter().partition(|it| it.get("ClauseType") != "3" && it.has("ITable2"));
    let (mut clauses, mut unknown) = (Vec::new(), Vec::new());
    for join in &joins {
        let side = |field: &str| sources.iter().position(|it| it.get("ISourceTab") == join.get(field));
        let condition = Sql::from(export.text(join, "ITxtSql"));
        let Some((mut left, mut right)) = side("ITable1").zip(side("ITable2")) else {
            unknown.push(Failure::new("a join names a source that the export lacks", &condition.original));
            continue;
        };
        let mut keeps = [join.is("IndOuter1"), join.is("IndOuter2")];
        let is_lookup = join.is("IndLookup");
        if is_lookup && sources[left].is("IndLookup") && !sources[right].is("IndLookup") {
            (left, right) = (right, left);
        }
        if is_lookup {
            keeps = [true, false];
        }
        let kind = match (join.get("JoinType"), keeps) {
            ("C", _) => JoinKind::Cross,
            (_, [false, false]) => JoinKind::Inner,
            (_, [true, false]) => JoinKind::Left,
            (_, [false, true]) => JoinKind::Right,
            (_, [true, true]) => JoinKind::Full,
        };
        if kind != JoinKind::Cross && (condition.is_empty() || join.get("JoinType") == "N") {
            unknown.push(Failure::new("a join is natural, or has no condition", ""));
        }
        if matches!(kind, JoinKind::Left | JoinKind::Right) && !is_lookup {
            let [kept, other] =
                if keeps[0] { [left, right] } else { [right, left] }.map(|at| sources[at].get("SrcTabAlias"));
            mapping.entry.assume(format!("The outer join of `{kept}` and `{other}` keeps the rows of `{kept}`."));
        }
        let condition = if kind == JoinKind::Cross { Sql::default() } else { condition };
        clauses.push(Clause {
            kind,
            sides: Some([members[left], members[right]]),
            condition,
            lookup: is_lookup.then_some(false),
        });
    }
    let is_ordered = joins.iter().all(|it| it.number("OrdClause").is_some_and(|order| order > 0));
    let join = if is_ordered { joins::in_order } else { joins::in_any_order };
    let mut node = join(mapping, &members, clauses);
    for condition in filters.iter().map(|it| Sql::from(export.text(it, "ITxtSql"))).filter(|it| !it.is_empty()) {
        node = mapping.add("filter", vec![node], Kind::Filter(condition));
    }
    unknown.into_iter().fold(node, |node, failure| mapping.add("join", vec![node], Kind::Unknown(failure, Vec::new())))
}

fn source(export: &Export, catalogue: &mut Catalogue, mapping: &mut Mapping, row: &Row) -> usize {
    let alias = row.any(&["SrcTabAlias", "TableName"]);
    let step = export.linked(row, "IPopSub", "SnpPop", "IPop");
    let node = match (step.filter(|it| !it.has("ITable")), table_of(export, catalogue, step.unwrap_or(row))) {
        (Some(step), _) => mapping.add(alias, Vec::new(), Kind::Step(export.origin(step, "SnpPop", "PopName"), 0)),
        (_, Some(table)) => mapping.add(alias, Vec::new(), Kind::Table(table)),
        _ => mapping.unknown(alias, Vec::new(), format!("the export lacks the interface that `{alias}` reads"), ""),
    };
    match (row.is("IndJrn"), row.has("IPartition")) {
        (true, _) => mapping.unknown("", vec![node], format!("it reads only the journalized changes of `{alias}`"), ""),
        (_, true) => mapping.unknown("", vec![node], format!("it reads one partition of `{alias}`"), ""),
        _ => node,
    }
}

fn module(export: &Export, interface: &Row) -> Module {
    let row = export.linked(interface, "ITrtKim", "SnpTrt", "ITrt");
    let mentioned = export.mention(interface, "ITrtKim", "SnpTrt").and_then(|it| it.name_of("SNP_TRT"));
    let unnamed = if interface.has("ITrtKim") { "one that the export lacks" } else { "" };
    let mut module = modules::with_defaults(export, row, mentioned.unwrap_or(unnamed));
    let used = export.near(interface, "SnpUeUsed", "IInstance", interface.get("IPop"));
    for used in used.into_iter().filter(|it| same_name(it.get("FkType"), "SNP_POP") || it.get("IUeOrig") == "103") {
        let option = export.linked(used, "IUserExit", "SnpUserExit", "IUserExit");
        if option.zip(row).is_some_and(|(option, row)| option.get("ITrt") != row.get("ITrt")) {
            continue;
        }
        let name = export.name(used, "IUserExit", "SnpUserExit", "UeName").unwrap_or_default();
        let value = if used.has("ShortValue") { used.get("ShortValue") } else { export.text(used, "ITxtValue") };
        if !name.is_empty() || truth(value) == Some(true) {
            module.options.insert(text::code(name), value.to_owned());
        }
    }
    module
}
