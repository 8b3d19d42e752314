//! The rows that make up a 12c mapping: components, ports, attributes, properties and physical designs.

use std::collections::HashSet;

use super::catalogue::Catalogue;
use super::export::{Export, Row, ordered, truth};
use super::graph::{Module, Sql};
use super::report::{Entry, Failure};
use super::types::Declared;
use super::{modules, strategy, text};

#[derive(Clone, Copy)]
pub struct Components<'a>(pub &'a Export);

impl<'a> Components<'a> {
    pub fn all(self, mapping: &Row) -> Vec<&'a Row> {
        ordered(self.0.near(mapping, "SnpMapComp", "IOwnerMapping", mapping.get("IMapping")), "IMapComp")
    }

    pub fn of_type(self, mapping: &Row, type_name: &str) -> Vec<&'a Row> {
        self.all(mapping)
            .into_iter()
            .filter(|it| text::code(it.get("TypeName")).replace('_', "") == type_name)
            .collect()
    }

    pub fn is_datastore(self, component: &Row) -> bool {
        ["DATASTORE", "FILE"].contains(&component.get("TypeName"))
    }

    /// `direction` is `I` or `O`.
    pub fn ports(self, component: &Row, direction: &str) -> Vec<&'a Row> {
        let mut ports = self.0.near(component, "SnpMapCp", "IOwnerMapComp", component.get("IMapComp"));
        ports.retain(|it| it.get("Direction") == direction);
        ports.sort_by_key(|it| (it.number("CpOrder"), it.get("Name").len(), it.get("Name")));
        ports
    }

    pub fn owner(self, port: &Row) -> Option<&'a Row> {
        self.0.own(port, "IOwnerMapComp", "SnpMapComp", "IMapComp")
    }

    /// The output ports that have an edge to this one.
    pub fn feeders(self, port: &Row) -> Vec<&'a Row> {
        let edges = self.0.near(port, "SnpMapConn", "IEndMapCp", port.get("IMapCp"));
        edges.into_iter().filter_map(|edge| self.0.own(edge, "IStartMapCp", "SnpMapCp", "IMapCp")).collect()
    }

    pub fn is_fed(self, component: &Row) -> bool {
        self.ports(component, "I").into_iter().any(|port| !self.feeders(port).is_empty())
    }

    pub fn dataset_of(self, component: &Row) -> &'a str {
        self.owner(component).map_or("", |dataset| dataset.get("Name"))
    }

    pub fn attributes_of(self, port: &Row) -> Vec<&'a Row> {
        ordered(self.0.near(port, "SnpMapAttr", "IOwnerMapCp", port.get("IMapCp")), "SortPos")
    }

    /// Its own columns, which hang on an output port if it has one.
    pub fn attributes(self, component: &Row) -> Vec<&'a Row> {
        let on =
            |direction| self.ports(component, direction).into_iter().flat_map(move |port| self.attributes_of(port));
        let given: Vec<&Row> = on("O").collect();
        if given.is_empty() { on("I").collect() } else { given }
    }

    /// An attribute of a set has one for each input port.
    pub fn expression(self, attribute: &Row, port: Option<&Row>) -> Sql {
        let all = self.0.near(attribute, "SnpMapExpr", "IOwnerMapAttr", attribute.get("IMapAttr"));
        let own = all.into_iter().filter(|it| port.is_none_or(|port| port.get("IMapCp") == it.get("IMapCp")));
        own.map(|it| self.sql(it)).find(|it| !it.is_empty()).unwrap_or_default()
    }

    pub fn columns(self, attributes: &[&Row], port: Option<&Row>) -> Vec<(String, Sql)> {
        attributes.iter().map(|it| (it.get("Name").to_owned(), self.expression(it, port))).collect()
    }

    /// The parsed text has a slot for each name, which is bound to an attribute whatever that is called by now.
    fn sql(self, expression: &Row) -> Sql {
        let original = expression.any(&["Text", "Txt"]).trim();
        let mut bound = expression.any(&["ParsedText", "ParsedTxt"]).to_owned();
        for slot in self.0.near(expression, "SnpMapExprRef", "IOwnerMapExpr", expression.get("IMapExpr")) {
            let name = self.bound_name(slot).unwrap_or_else(|| slot.get("RefText").to_owned());
            if !name.is_empty() {
                bound = bound.replace(&format!("@{{{}}}", slot.get("RefKey")), &name);
            }
        }
        let is_whole = !bound.trim().is_empty() && !bound.contains("@{");
        let original = if original.is_empty() { &bound } else { original };
        Sql { text: if is_whole { bound.trim() } else { original }.to_owned(), original: original.to_owned() }
    }

    fn bound_name(self, slot: &Row) -> Option<String> {
        let attribute = self.0.own(slot, "IRefMapAttr", "SnpMapAttr", "IMapAttr")?;
        let owner = self.owner(self.0.own(attribute, "IOwnerMapCp", "SnpMapCp", "IMapCp")?)?;
        if owner.get("TypeName") == "DATASET" {
            return None;
        }
        let names = [self.dataset_of(owner), owner.get("Name"), attribute.get("Name")];
        Some(names.into_iter().filter(|it| !it.is_empty()).map(text::quoted).collect::<Vec<_>>().join("."))
    }

    /// Those that have a value, by [`text::code`]. `id` is the field that holds the owner's id.
    pub fn properties(self, owner: &Row, id: &'static str) -> Vec<(String, Sql)> {
        self.values(self.0.parts(owner, "SnpMapProp", id))
    }

    fn values(self, properties: Vec<&Row>) -> Vec<(String, Sql)> {
        let value = |property: &Row| {
            let expressions = self.0.near(property, "SnpMapExpr", "IOwnerMapProp", property.get("IMapProp"));
            let pointed = || Some(self.0.own(property, "IPropXrefValue", "SnpMapRef", "IMapRef")?.get("QualifiedName"));
            let written = expressions.into_iter().map(|it| self.sql(it)).find(|it| !it.is_empty());
            written.unwrap_or_else(|| pointed().unwrap_or(property.get("PropValue")).into())
        };
        properties.into_iter().map(|it| (text::code(it.get("Name")), value(it))).filter(|it| !it.1.is_empty()).collect()
    }

    /// The first whose name holds `part`.
    pub fn property(self, owner: &Row, id: &'static str, part: &str) -> Sql {
        self.properties(owner, id).into_iter().find(|(name, _)| name.contains(part)).map(|it| it.1).unwrap_or_default()
    }

    /// All that says what a component does, for the report.
    pub fn settings(self, component: &Row) -> String {
        let all =
            self.properties(component, "IMapComp").into_iter().chain(self.columns(&self.attributes(component), None));
        let lines = all
            .filter(|(name, it)| !it.is_empty() && name != "XMLDIAGRAMSETTINGS")
            .map(|(name, it)| format!("{name}: {}", it.original));
        lines.collect::<Vec<_>>().join("\n")
    }

    /// Whether a lookup gives other values than NULL where nothing matches.
    pub fn has_defaults(self, lookup: &Row) -> bool {
        let is_value = |sql: &Sql| !sql.is_empty() && !sql.text.eq_ignore_ascii_case("null");
        let mut all = self.0.parts(lookup, "SnpMapProp", "IMapComp");
        all.extend(self.ports(lookup, "I").into_iter().flat_map(|port| self.0.parts(port, "SnpMapProp", "IMapCp")));
        all.retain(|it| text::code(it.get("Name")).contains("DEFAULT"));
        let inner: Vec<&Row> = all.iter().flat_map(|it| self.children(it)).collect();
        let own = self.columns(&self.attributes(lookup), None);
        self.values([all, inner].concat()).iter().chain(&own).any(|(_, sql)| is_value(sql))
            || self.lists_defaults(lookup)
    }

    /// The hidden property `$LAD$` has the name of each looked-up column, with its default if it has one.
    fn lists_defaults(self, lookup: &Row) -> bool {
        let properties = self.properties(lookup, "IMapComp");
        let Some((_, listed)) = properties.iter().find(|(name, _)| name == "LAD") else { return false };
        let components = self.0.parts(lookup, "SnpMapComp", "IOwnerMapping").into_iter();
        let names = components.flat_map(|it| self.attributes(it)).flat_map(|it| it.get("Name").split_whitespace());
        let names: HashSet<&str> = names.collect();
        listed.text.split_whitespace().any(|word| !names.contains(word) && !word.eq_ignore_ascii_case("null"))
    }

    /// Whether an input port is the right side of a join, or the one that is looked up.
    pub fn is_second(self, port: &Row) -> bool {
        let role = self.property(port, "IMapCp", "JOIN_INPUT_ROLE").text;
        port.get("Name").starts_with("LOOKUP") || ["RIGHT", "LOOKUP"].contains(&role.as_str())
    }

    fn children(self, property: &Row) -> Vec<&'a Row> {
        self.0.near(property, "SnpMapProp", "IMapPropParent", property.get("IMapProp"))
    }

    /// The remainder has the rows for which no other condition is true.
    pub fn split_condition(self, split: &Row, port: &Row) -> Sql {
        let condition = |port: &Row| self.property(port, "IMapCp", "CONDITION");
        let is_remainder = |port: &Row| truth(&self.property(port, "IMapCp", "REMAINDER").text) == Some(true);
        if !is_remainder(port) {
            return condition(port);
        }
        let is_spare = |port: &Row| {
            condition(port).is_empty() && self.0.near(port, "SnpMapConn", "IStartMapCp", port.get("IMapCp")).is_empty()
        };
        let others: Vec<Sql> =
            self.ports(split, "O").into_iter().filter(|it| !is_remainder(it) && !is_spare(it)).map(condition).collect();
        if others.iter().any(Sql::is_empty) {
            return "1 = 0".into();
        }
        let any = Sql::combined(&others.iter().collect::<Vec<_>>(), "OR");
        if any.is_empty() { any } else { Sql { text: format!("CASE WHEN {}\nTHEN 1 ELSE 0 END = 0", any.text), ..any } }
    }

    fn reference(self, from: &Row, field: &str) -> Option<&'a Row> {
        self.0.own(from, field, "SnpMapRef", "IMapRef")
    }

    /// What a reference points to. Its id may be another object's by now, so that counts only if it has no global one.
    fn resolve(self, reference: &Row, class: &'static str, id: &'static str) -> Option<&'a Row> {
        match reference.get("RefGuid") {
            "" => self.0.own(reference, "IRefId", class, id),
            guid => {
                self.0.near(reference, class, "GlobalId", guid).pop().or_else(|| self.0.find(class, "GlobalId", guid))
            }
        }
    }

    pub fn reusable(self, component: &Row) -> Option<&'a Row> {
        let reference = self.reference(component, "IMapRef")?;
        let name = reference.get("QualifiedName");
        let named = || self.0.find("SnpMapping", "Name", name.rsplit('.').next()?).filter(|it| it.is("IsReusable"));
        self.resolve(reference, "SnpMapping", "IMapping").or_else(named)
    }

    /// A datastore that the export lacks gets the component's columns.
    pub fn table(self, catalogue: &mut Catalogue, component: &Row) -> Option<usize> {
        let reference = self.reference(component, "IMapRef")?;
        let table = match self.resolve(reference, "SnpTable", "ITable") {
            Some(row) => catalogue.of_row(self.0, row),
            None => {
                let (code, name) = reference.get("QualifiedName").split_once('.')?;
                let mention =
                    self.0.mention(reference, "IRefId", "SnpTable").filter(|it| it.name_of("SNP_TABLE") == Some(name));
                let model = catalogue.model(mention.and_then(|it| it.name_of("SNP_MODEL")).unwrap_or_default(), code);
                catalogue.table(model, name)
            }
        };
        for attribute in self.attributes(component) {
            let named = self.reference(attribute, "IDataMapRef").map_or("", |it| it.get("QualifiedName"));
            let (technology, name) = named.split_once('.').unwrap_or_default();
            let model = &mut catalogue.models[catalogue.tables[table].model];
            if model.technology.is_empty() && technology != "GENERIC_SQL" {
                model.technology = technology.to_uppercase();
            }
            let declared = Declared {
                name: name.to_uppercase(),
                length: attribute.number("Length"),
                scale: attribute.number("Scale"),
            };
            catalogue.tables[table].mention(attribute.get("Name"), declared);
        }
        Some(table)
    }

    fn nodes(self, design: &Row) -> Vec<&'a Row> {
        self.0.near(design, "SnpPhyNode", "IOwnerDs", design.get("IDeploySpec"))
    }

    /// The target's node in a physical design, and the reference to its IKM.
    fn loader(self, design: &Row, target: &Row) -> Option<(&'a Row, &'a Row)> {
        let own = self.nodes(design).into_iter().filter(|it| it.get("IMapComp") == target.get("IMapComp"));
        let mut all =
            own.filter(|it| it.get("NodeType") != "A").filter_map(|it| Some((it, self.reference(it, "ITgtCompKm")?)));
        all.find(|(_, module)| !["LKM", "XKM"].iter().any(|kind| module.get("QualifiedName").contains(kind)))
    }

    /// The physical design that a package runs, or else the first that has an IKM for each target.
    pub fn design(self, mapping: &Row, targets: &[&Row], entry: &mut Entry) -> Option<&'a Row> {
        let designs =
            ordered(self.0.near(mapping, "SnpDeploySpec", "IOwnerMapping", mapping.get("IMapping")), "IDeploySpec");
        let rank = |design: &&Row| {
            let is_run = !self.0.parts(design, "SnpStep", "IDeploySpec").is_empty();
            (targets.iter().any(|target| self.loader(design, target).is_none()), !is_run)
        };
        let chosen = designs.iter().copied().min_by_key(rank)?;
        if designs.len() > 1 {
            let all = crate::words::listed(designs.iter().map(|it| it.get("Name")));
            entry.assume(format!("Of its physical designs {all}, it follows `{}`.", chosen.get("Name")));
        }
        Some(chosen)
    }

    fn options(self, node: &Row) -> Vec<(String, Sql)> {
        let groups = self.0.parts(node, "SnpMapProp", "IPhyNode").into_iter();
        let groups = groups.filter(|it| it.get("Name").contains("OPTIONS") && !it.get("Name").contains("CHECK"));
        self.values(groups.flat_map(|group| self.children(group)).collect())
    }

    pub fn module(self, design: Option<&Row>, target: &Row) -> Module {
        let mut module = Module::default();
        if let Some((node, reference)) = design.and_then(|design| self.loader(design, target)) {
            let name = reference.get("QualifiedName");
            let name =
                name.split_once('.').filter(|(project, _)| !project.contains(' ')).map_or(name, |(_, name)| name);
            module = modules::with_defaults(self.0, self.resolve(reference, "SnpTrt", "ITrt"), name);
            module.options.extend(self.options(node).into_iter().map(|(name, value)| (name, value.text)));
        }
        // An LKM that writes straight into the target has the option that empties it.
        let feeding = design.into_iter().flat_map(|design| self.nodes(design));
        let feeding = feeding.filter(|it| it.get("NodeType") == "A" && it.get("IMapComp") == target.get("IMapComp"));
        let emptying = feeding.flat_map(|node| self.options(node)).map(|(name, value)| (name, value.text));
        module.options.extend(emptying.filter(|(name, it)| strategy::empties_target(name) && truth(it) != Some(false)));
        if module.integration_type.is_empty() {
            module.integration_type = self.property(target, "IMapComp", "INTEGRATION_TYPE").text;
        }
        module
    }

    /// SQL of the design's own, which may change any row.
    pub fn hooks(self, design: Option<&Row>) -> Vec<Failure> {
        let Some(design) = design else { return Vec::new() };
        let mut own = self.properties(design, "IDeploySpec");
        own.retain(|(name, _)| name.ends_with("MAPPING_CMD"));
        let mut templates: Vec<_> = self.nodes(design).into_iter().flat_map(|node| self.options(node)).collect();
        templates.retain(|(name, _)| name.contains("CUSTOM_TEMPLATE") || name.contains("SQL_OVERRIDE"));
        let failure =
            |(name, sql): (String, Sql)| Failure::new(format!("it runs SQL of its own, in {name}"), &sql.original);
        own.into_iter().chain(templates).map(failure).collect()
    }
}
