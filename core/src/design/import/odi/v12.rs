//! Reads a 12c mapping, from its targets back to its sources.

use std::collections::HashMap;

use super::catalogue::Catalogue;
use super::components::Components;
use super::export::{Export, Row, ordered, truth};
use super::graph::{Clause, Kind, Mapping, Output, Sql, TargetColumn};
use super::report::Failure;
use super::v11::set_operator;
use super::{datastores, joins, secrets, text};
use crate::project::{JoinKind, MAX_SOURCES, SetOperator, same_name};

/// Components in a row, also through reusable mappings.
const MAX_DEPTH: usize = 200;
/// Reusable mappings that have inputs are written out at each use.
const MAX_NODES: usize = 5_000;

struct Reader<'a, 'b> {
    parts: Components<'a>,
    catalogue: &'b mut Catalogue<'a>,
    mapping: &'b mut Mapping,
    /// By the id of each output port that has been read.
    nodes: HashMap<&'a str, usize>,
    /// In a reusable mapping that is being written out, the node for each input, by its name.
    arguments: Vec<(&'a str, usize)>,
    depth: usize,
}

pub fn read<'a>(export: &'a Export, catalogue: &mut Catalogue<'a>, origin: &str, row: &'a Row) -> Mapping {
    let (parts, is_reusable) = (Components(export), row.is("IsReusable"));
    let description = secrets::description(row.any(&["Description", "Descript"]));
    let mut mapping =
        Mapping::new(if is_reusable { "reusable mapping" } else { "mapping" }, origin, row.get("Name"), description);
    if !parts.of_type(row, "INPUTSIGNATURE").is_empty() {
        mapping.entry.assume("It has inputs, so it is written out in each mapping that uses it.");
        return mapping;
    }
    let mut reader =
        Reader { parts, catalogue, mapping: &mut mapping, nodes: HashMap::new(), arguments: Vec::new(), depth: 0 };
    let signatures = parts.of_type(row, "OUTPUTSIGNATURE");
    let mut outputs: Vec<Output> = signatures.into_iter().map(|it| reader.output(it)).collect();
    let all = parts.all(row);
    let targets: Vec<&Row> = all.into_iter().filter(|it| parts.is_datastore(it) && parts.is_fed(it)).collect();
    let design = parts.design(row, &targets, &mut reader.mapping.entry);
    for target in targets {
        let mut output = reader.output(target);
        output.table = parts.table(reader.catalogue, target);
        output.module = parts.module(design, target);
        output.failures.extend(parts.hooks(design));
        reader.target(target, &mut output);
        outputs.push(output);
    }
    for other in parts.all(row).into_iter().filter(|it| ["DIMENSION", "CUBE"].contains(&it.get("TypeName"))) {
        let text = format!("It loads the dimension or cube `{}`, which is not imported.", other.get("Name"));
        mapping.entry.assume(text);
    }
    if outputs.is_empty() {
        mapping.entry.leave_out("It loads no datastore.", "");
    }
    Mapping { outputs, ..mapping }
}

impl<'a> Reader<'a, '_> {
    fn output(&mut self, component: &'a Row) -> Output {
        let (parts, alias) = (self.parts, component.get("Name"));
        let mut output = Output { alias: alias.to_owned(), input: self.only_input(component), ..Output::default() };
        for attribute in parts.attributes(component) {
            let properties = parts.properties(attribute, "IMapAttr");
            let flag = |name: &str| properties.iter().find(|(own, _)| own == name).and_then(|(_, it)| truth(&it.text));
            let (name, sql) = (attribute.get("Name").to_owned(), parts.expression(attribute, None));
            if sql.is_empty() || flag("ACTIVE_INDICATOR") == Some(false) {
                continue;
            }
            output.key.extend((flag("KEY_INDICATOR") == Some(true)).then(|| name.clone()));
            let [is_inserted, is_updated] = ["INSERT_INDICATOR", "UPDATE_INDICATOR"].map(|it| flag(it) != Some(false));
            let is_required = flag("CHECK_NOT_NULL_INDICATOR") == Some(true);
            output.columns.push(TargetColumn { name, sql, is_inserted, is_updated, is_required });
        }
        output
    }

    fn target(&mut self, component: &'a Row, output: &mut Output) {
        let Some(table) = output.table else {
            return output.failures.push(Failure::new("the export doesn't name its target's datastore", ""));
        };
        let properties = self.parts.properties(component, "IMapComp");
        let value =
            |part: &str| properties.iter().find(|(name, _)| name.contains(part)).map(|(_, it)| it.text.as_str());
        if output.key.is_empty() {
            let name = value("UPDATE_KEY").and_then(|it| it.rsplit('.').next()).unwrap_or_default();
            output.key = datastores::key_named(self.parts.0, &self.catalogue.tables[table], name);
        }
        let is_share =
            properties.iter().any(|(name, it)| name.contains("UNIT") && it.text.to_uppercase().contains("PERCENT"));
        let mut limits = properties.iter().filter(|(name, _)| name.contains("ERROR") || name.contains("REJECT"));
        output.max_errors = limits.find_map(|(_, it)| {
            format!("{}{}", it.text.parse::<u32>().ok()?, if is_share { "%" } else { "" }).parse().ok()
        });
        output.failures.extend(value("PARTITION").map(|it| Failure::new("it loads one partition of its target", it)));
    }

    /// The node that feeds each of a component's input ports, with the port.
    fn inputs(&mut self, component: &'a Row) -> Vec<(&'a Row, usize)> {
        let parts = self.parts;
        let fed = parts
            .ports(component, "I")
            .into_iter()
            .flat_map(|port| parts.feeders(port).into_iter().map(move |it| (port, it)));
        fed.map(|(port, feeder)| (port, self.port(feeder))).collect()
    }

    fn only_input(&mut self, component: &'a Row) -> usize {
        let (alias, inputs) = (component.get("Name"), self.inputs(component));
        match inputs[..] {
            [(_, input)] => input,
            _ => {
                let reason = format!("`{alias}` has {} inputs, and takes one", inputs.len());
                self.mapping.unknown(alias, inputs.into_iter().map(|(_, node)| node).collect(), reason, "")
            }
        }
    }

    /// The node for what an output port gives.
    fn port(&mut self, port: &'a Row) -> usize {
        if let Some(node) = self.nodes.get(port.get("IMapCp")) {
            return *node;
        }
        let owner = self.parts.owner(port).filter(|_| self.depth < MAX_DEPTH && self.mapping.nodes.len() < MAX_NODES);
        self.depth += 1;
        let node = match owner {
            Some(component) => self.component(component, port),
            None => self.mapping.unknown("", Vec::new(), "its components form a circle, or are too many", ""),
        };
        self.depth -= 1;
        *self.nodes.entry(port.get("IMapCp")).or_insert(node)
    }

    fn component(&mut self, component: &'a Row, port: &'a Row) -> usize {
        let (parts, alias) = (self.parts, component.get("Name"));
        let columns = || parts.columns(&parts.attributes(component), None);
        let kind = match component.get("TypeName").replace('_', "").as_str() {
            _ if parts.is_datastore(component) => return self.source(component),
            "DATASET" => return self.dataset(component),
            "JOIN" => return self.join(component),
            "LOOKUP" => return self.lookup(component),
            "SET" => return self.set(component),
            "REUSABLEMAPPING" => return self.reusable(component, port),
            "INPUTSIGNATURE" => {
                let argument = self.arguments.iter().find(|(name, _)| same_name(name, alias)).map(|(_, node)| *node);
                return argument.unwrap_or_else(|| {
                    self.mapping.unknown(alias, Vec::new(), format!("nothing feeds `{alias}`"), "")
                });
            }
            "FILTER" => Kind::Filter(parts.property(component, "IMapComp", "FILTER_CONDITION")),
            "SPLIT" | "SPLITTER" => Kind::Filter(parts.split_condition(component, port)),
            "EXPRESSION" => Kind::Expression(columns()),
            "DISTINCT" => Kind::Distinct(columns()),
            "AGGREGATE" => {
                let manual = parts.property(component, "IMapComp", "GROUP_BY");
                let keys = text::list(&manual.text).into_iter().map(Sql::from).collect();
                Kind::Aggregate { columns: columns(), keys, having: parts.property(component, "IMapComp", "HAVING") }
            }
            "SORT" | "SORTER" => {
                self.mapping.entry.assume(format!("The sort `{alias}` is left out, since a table has no order."));
                return self.only_input(component);
            }
            other => {
                let inputs = self.inputs(component).into_iter().map(|(_, node)| node).collect();
                let failure =
                    Failure::new(format!("`{alias}` is a component of the type {other}"), &parts.settings(component));
                return self.mapping.add(
                    alias,
                    inputs,
                    Kind::Unknown(failure, columns().into_iter().map(|it| it.0).collect()),
                );
            }
        };
        // The outputs of a split share one node for its input.
        let input = self.only_input(component);
        self.mapping.add(alias, vec![input], kind)
    }

    fn source(&mut self, component: &'a Row) -> usize {
        let alias = component.get("Name");
        let Some(table) = self.parts.table(self.catalogue, component) else {
            return self.mapping.unknown(
                alias,
                Vec::new(),
                format!("the export doesn't name the datastore of `{alias}`"),
                "",
            );
        };
        let node = self.mapping.add(alias, Vec::new(), Kind::Table(table));
        self.parts.dataset_of(component).clone_into(&mut self.mapping.nodes[node].within);
        let properties = self.parts.properties(component, "IMapComp");
        let is_journal = |name: &str| name.contains("JOURNAL") || name.contains("JRN");
        if properties.iter().any(|(name, it)| is_journal(name) && truth(&it.text) == Some(true)) {
            return self.mapping.unknown(
                "",
                vec![node],
                format!("it reads only the journalized changes of `{alias}`"),
                "",
            );
        }
        match properties.iter().find(|(name, _)| name.contains("PARTITION")) {
            Some((_, it)) => {
                self.mapping.unknown("", vec![node], format!("it reads one partition of `{alias}`"), &it.original)
            }
            None => node,
        }
    }

    fn join_kind(&self, component: &Row) -> Result<(JoinKind, Sql), Failure> {
        let condition = self.parts.property(component, "IMapComp", "JOIN_CONDITION");
        let written = self.parts.property(component, "IMapComp", "JOIN_TYPE").text;
        let kind = match text::code(&written).trim_end_matches("_JOIN").trim_end_matches("_OUTER") {
            "CROSS" => return Ok((JoinKind::Cross, Sql::default())),
            _ if condition.is_empty() => return Err(Failure::new("a join is natural, or has no condition", &written)),
            "" | "INNER" => JoinKind::Inner,
            "LEFT" => JoinKind::Left,
            "RIGHT" => JoinKind::Right,
            "FULL" => JoinKind::Full,
            _ => return Err(Failure::new(format!("a join has the type {written}"), &condition.original)),
        };
        Ok((kind, condition))
    }

    fn join(&mut self, component: &'a Row) -> usize {
        let (parts, alias, mut inputs) = (self.parts, component.get("Name"), self.inputs(component));
        inputs.sort_by_key(|(port, _)| parts.is_second(port));
        let inputs: Vec<usize> = inputs.into_iter().map(|(_, node)| node).collect();
        match self.join_kind(component) {
            Ok((kind, condition)) if inputs.len() == 2 => self.mapping.add(alias, inputs, Kind::Join(kind, condition)),
            Ok((kind @ (JoinKind::Inner | JoinKind::Cross), condition)) if inputs.len() <= MAX_SOURCES => {
                let clause = |part: &str| Clause { kind, sides: None, condition: part.into(), lookup: None };
                joins::in_any_order(
                    self.mapping,
                    &inputs,
                    text::conjuncts(&condition.text).into_iter().map(clause).collect(),
                )
            }
            Ok((_, it)) => {
                self.mapping.unknown(alias, inputs, format!("the join `{alias}` hasn't two inputs"), &it.original)
            }
            Err(failure) => self.mapping.add(alias, inputs, Kind::Unknown(failure, Vec::new())),
        }
    }

    /// Its kind as a join, and whether it gives one row at most.
    fn lookup_rules(&mut self, component: &Row) -> Result<(JoinKind, bool), Failure> {
        let (alias, properties) = (component.get("Name"), self.parts.properties(component, "IMapComp"));
        let rule =
            |part: &str| properties.iter().find(|(name, _)| name.contains(part)).map(|(_, it)| text::code(&it.text));
        if self.parts.has_defaults(component) {
            let reason = format!("the lookup `{alias}` has default values for a row without a match");
            return Err(Failure::new(reason, &self.parts.settings(component)));
        }
        let kind = match rule("NO_MATCH") {
            Some(rule) if rule.contains("NO_ROW") => JoinKind::Inner,
            _ => JoinKind::Left,
        };
        // Its type is a left outer join, all rows, or one of the ways to get a single row.
        let several = rule("MULTIPLE").or_else(|| rule("LOOKUP_TYPE"));
        let is_single = several.as_ref().is_some_and(|rule| !rule.contains("ALL") && !rule.contains("OUTER"));
        if several.is_some_and(|rule| rule.contains("NTH")) || (is_single && kind == JoinKind::Inner) {
            return Err(Failure::new(
                format!("the lookup `{alias}` picks among its matches"),
                &self.parts.settings(component),
            ));
        }
        Ok((kind, is_single))
    }

    fn lookup(&mut self, component: &'a Row) -> usize {
        let (alias, mut inputs) = (component.get("Name"), self.inputs(component));
        inputs.sort_by_key(|(port, _)| self.parts.is_second(port));
        let inputs: Vec<usize> = inputs.into_iter().map(|(_, node)| node).collect();
        let condition = self.parts.property(component, "IMapComp", "_CONDITION");
        let kind = match self.lookup_rules(component) {
            Err(failure) => Kind::Unknown(failure, Vec::new()),
            _ if inputs.len() != 2 || condition.is_empty() => Kind::Unknown(
                Failure::new(format!("the lookup `{alias}` is not complete"), &condition.original),
                Vec::new(),
            ),
            Ok((JoinKind::Left, is_single)) => Kind::Lookup(condition, is_single),
            Ok((kind, _)) => Kind::Join(kind, condition),
        };
        self.mapping.add(alias, inputs, kind)
    }

    /// Its joins and filters have no edges: their conditions name the members.
    fn dataset(&mut self, dataset: &'a Row) -> usize {
        let parts = self.parts;
        let held = ordered(parts.0.near(dataset, "SnpMapComp", "IOwnerMapComp", dataset.get("IMapComp")), "SortPos");
        let (clauses, sources): (Vec<&Row>, Vec<&Row>) =
            held.into_iter().partition(|it| ["JOIN", "LOOKUP", "FILTER"].contains(&it.get("TypeName")));
        if sources.len() > MAX_SOURCES {
            return self.mapping.unknown("", Vec::new(), format!("it has over {MAX_SOURCES} sources"), "");
        }
        let mut member = |source: &'a Row| match parts.ports(source, "O").first() {
            Some(port) => self.port(port),
            None => self.source(source),
        };
        let members: Vec<usize> = sources.into_iter().map(&mut member).collect();
        let (mut joins, mut after) = (Vec::new(), Vec::new());
        for component in clauses {
            let clause = match component.get("TypeName") {
                "FILTER" => Err(Kind::Filter(parts.property(component, "IMapComp", "FILTER_CONDITION"))),
                _ => self.clause(&members, component).map_err(|failure| Kind::Unknown(failure, Vec::new())),
            };
            match clause {
                Ok(clause) => joins.push(clause),
                Err(kind) => after.push(kind),
            }
        }
        let joined = joins::in_any_order(self.mapping, &members, joins);
        after.into_iter().fold(joined, |node, kind| self.mapping.add(dataset.get("Name"), vec![node], kind))
    }

    fn clause(&mut self, members: &[usize], component: &'a Row) -> Result<Clause, Failure> {
        let rules = (component.get("TypeName") == "LOOKUP").then(|| self.lookup_rules(component)).transpose()?;
        let (kind, condition) = match rules {
            Some((kind, _)) => (kind, self.parts.property(component, "IMapComp", "_CONDITION")),
            None => self.join_kind(component)?,
        };
        let (parts, mut wired) = (self.parts, self.inputs(component));
        wired.sort_by_key(|(port, _)| parts.is_second(port));
        let is_outer = !matches!(kind, JoinKind::Inner | JoinKind::Cross);
        let sides = match (&wired[..], &self.mapping.named_by(members, &condition)[..]) {
            ([(_, left), (_, right)], _) if members.contains(left) && members.contains(right) => Some([*left, *right]),
            _ if !is_outer => None,
            (_, [left, right]) => {
                let [first, second] = [left, right].map(|it| &self.mapping.nodes[*it].alias);
                let text = format!(
                    "In `{}`, `{first}` is taken for the left side and `{second}` for the right.",
                    component.get("Name")
                );
                self.mapping.entry.assume(text);
                Some([*left, *right])
            }
            _ => return Err(Failure::new("the sides of an outer join can't be told", &condition.original)),
        };
        Ok(Clause { kind, sides, condition, lookup: rules.map(|(_, is_single)| is_single) })
    }

    fn set(&mut self, component: &'a Row) -> usize {
        let (parts, alias, attributes) = (self.parts, component.get("Name"), self.parts.attributes(component));
        let (mut inputs, mut flows) = (Vec::new(), Vec::new());
        for (port, mut input) in self.inputs(component) {
            let mut written =
                [(port, "IMapCp"), (component, "IMapComp")].into_iter().flat_map(|(of, id)| parts.properties(of, id));
            let written = written.find(|(name, _)| name.contains("OPERAT")).map(|(_, it)| it.text);
            let operator = match &written {
                _ if inputs.is_empty() => Some(SetOperator::UnionAll),
                Some(written) => set_operator(written),
                None => {
                    self.mapping.entry.assume(format!("The export names no operator for `{alias}`, so it is a UNION."));
                    Some(SetOperator::Union)
                }
            };
            if operator.is_none() {
                input = self.mapping.unknown(
                    alias,
                    vec![input],
                    "its set operator is unknown",
                    &written.unwrap_or_default(),
                );
            }
            inputs.push(input);
            flows.push((operator.unwrap_or_default(), parts.columns(&attributes, Some(port))));
        }
        match inputs.is_empty() {
            true => self.mapping.unknown(alias, inputs, format!("nothing feeds `{alias}`"), ""),
            false => self.mapping.add(alias, inputs, Kind::Set(flows)),
        }
    }

    fn reusable(&mut self, component: &'a Row, port: &'a Row) -> usize {
        let (parts, alias) = (self.parts, component.get("Name"));
        let used = parts.reusable(component);
        let signatures = used.map(|it| parts.of_type(it, "OUTPUTSIGNATURE")).unwrap_or_default();
        let at = signatures.iter().position(|it| same_name(it.get("Name"), port.get("Name")));
        let Some((used, at)) = used.zip(at.or((signatures.len() == 1).then_some(0))) else {
            let failure = Failure::new(format!("the export lacks the reusable mapping that `{alias}` stands for"), "");
            let columns = parts.attributes(component).iter().map(|it| it.get("Name").to_owned()).collect();
            let inputs = self.inputs(component).into_iter().map(|(_, node)| node).collect();
            return self.mapping.add(alias, inputs, Kind::Unknown(failure, columns));
        };
        let inner = parts.of_type(used, "INPUTSIGNATURE");
        if inner.is_empty() {
            return self.mapping.add(alias, Vec::new(), Kind::Step(parts.0.origin(used, "SnpMapping", "Name"), at));
        }
        let mut arguments = Vec::new();
        for (port, input) in self.inputs(component) {
            let name = if let [only] = inner[..] { only.get("Name") } else { port.get("Name") };
            let columns = parts.columns(&parts.attributes_of(port), None);
            arguments.push((name, self.mapping.add(name, vec![input], Kind::Projection(columns))));
        }
        let (catalogue, mapping) = (&mut *self.catalogue, &mut *self.mapping);
        let mut reader = Reader { parts, catalogue, mapping, nodes: HashMap::new(), arguments, depth: self.depth };
        let input = reader.only_input(signatures[at]);
        self.mapping.add(alias, vec![input], Kind::Projection(parts.columns(&parts.attributes(signatures[at]), None)))
    }
}
