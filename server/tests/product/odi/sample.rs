//! Writes exports as ODI does: a flat list of rows, which point to each other by ids.

use std::collections::HashMap;
use std::fmt::Write;

pub type Fields<'a> = &'a [(&'a str, &'a str)];

#[derive(Clone, Default)]
pub struct Sample {
    objects: Vec<String>,
    /// Of each model, `MODEL.TABLE` and `MODEL.TABLE.COLUMN`.
    ids: HashMap<String, String>,
    /// The models are only mentioned, as in a project's export.
    pub lacks_models: bool,
}

impl Sample {
    /// Gives its id, which the field `key` holds.
    pub fn add(&mut self, class: &str, key: &str, fields: Fields) -> String {
        let id = (self.objects.len() + 1).to_string();
        let mut object = format!("<Object class=\"com.sunopsis.dwg.dbobj.Snp{class}\">\n");
        for (name, value) in [(key, id.as_str())].iter().chain(fields) {
            let value = if value.is_empty() { "null".to_owned() } else { format!("<![CDATA[{value}]]>") };
            writeln!(object, "\t<Field name=\"{name}\" type=\"java.lang.String\">{value}</Field>").unwrap();
        }
        self.objects.push(object + "</Object>\n");
        id
    }

    /// In reverse, so that nothing relies on the order.
    pub fn xml(&self) -> String {
        let objects: String = self.objects.iter().rev().map(String::as_str).collect();
        format!("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<SunopsisExport>\n<Admin/>\n{objects}</SunopsisExport>\n")
    }

    pub fn id(&self, name: &str) -> String {
        self.ids[name].clone()
    }

    pub fn text(&mut self, text: &str) -> String {
        self.add("TxtHeader", "ITxt", &[("Txt", text)])
    }

    /// The model `FILES` has files with a header, `HIVE` is Hive's, and any other is Oracle's. Each column is as
    /// `NAME TYPE [LENGTH [SCALE]]`, and then `pk` for the primary key or an SCD behaviour.
    pub fn table(&mut self, name: &str, columns: &str) -> String {
        let (model, table) = name.split_once('.').unwrap();
        if self.lacks_models {
            let (id, path) = (format!("9{}", self.objects.len()), format!("SNP_MODEL : {model} #SNP_TABLE : {table}"));
            self.add("ReferencedObject", "IObject", &[("ObjectPKasString", &id), ("Description", &path)]);
            self.ids.insert(name.to_owned(), id.clone());
            return id;
        }
        let (technology, file) = match model {
            "FILES" => ("FILE", format!("{table}.csv")),
            "HIVE" => ("HIVE", String::new()),
            _ => ("ORACLE", String::new()),
        };
        if !self.ids.contains_key(model) {
            let id = self.add(
                "Model",
                "IMod",
                &[("ModName", model), ("CodMod", model), ("TechIntName", technology), ("LschemaName", model)],
            );
            self.ids.insert(model.to_owned(), id);
        }
        let format = [("FileFormat", "D"), ("FileFirstRow", "1"), ("FileSepField", "\\u002c"), ("FileEncField", "\"")];
        let id = self.add(
            "Table",
            "ITable",
            &[&[("IMod", &*self.id(model)), ("TableName", table), ("ResName", &file)], &format[..]].concat(),
        );
        let mut key = None;
        for (at, column) in columns.split(", ").enumerate() {
            let words: Vec<&str> = column.split(' ').collect();
            let sizes: Vec<&str> =
                words.iter().copied().filter(|it| it.parse::<u32>().is_ok()).chain(["", ""]).collect();
            let behaviour = words[2..].iter().find(|it| it.chars().all(|c| c.is_ascii_uppercase())).unwrap_or(&"");
            let own = [("ITable", &*id), ("ColName", words[0]), ("SourceDt", words[1]), ("Pos", &at.to_string())];
            let column = self.add(
                "Col",
                "ICol",
                &[&own[..], &[("Longc", sizes[0]), ("Scalec", sizes[1]), ("ScdColType", behaviour)]].concat(),
            );
            if words.contains(&"pk") {
                let fields = [("ITable", &*id), ("ConsType", "PK"), ("KeyName", &format!("PK_{table}"))];
                let key = key.get_or_insert_with(|| self.add("Key", "IKey", &fields)).clone();
                self.add("KeyCol", "Pos", &[("IKey", &key), ("ICol", &column)]);
            }
            self.ids.insert(format!("{name}.{}", words[0]), column);
        }
        self.ids.insert(name.to_owned(), id.clone());
        id
    }

    /// An 11g interface. `module` is the IKM's name, and then each option that is on, with commas between.
    pub fn interface(&mut self, name: &str, target: &str, module: &str) -> Interface<'_> {
        let mut words = module.split(", ");
        let ikm = self.add("Trt", "ITrt", &[("TrtName", words.next().unwrap()), ("TrtType", "KI")]);
        let table = self.ids.get(target).cloned().unwrap_or_default();
        let id = self.add("Pop", "IPop", &[("PopName", name), ("ITable", &table), ("ITrtKim", &ikm)]);
        for option in words {
            let option = self.add("UserExit", "IUserExit", &[("ITrt", &ikm), ("UeName", option), ("ShortValue", "0")]);
            self.add(
                "UeUsed",
                "Id",
                &[("IUserExit", &option), ("IInstance", &id), ("FkType", "SNP_POP"), ("ShortValue", "1")],
            );
        }
        self.ids.insert(name.to_owned(), id.clone());
        Interface { sample: self, id, dataset: String::new(), known: HashMap::new() }.dataset("")
    }

    /// A 12c mapping.
    pub fn mapping(&mut self, name: &str, is_reusable: bool) -> Mapping<'_> {
        let id =
            self.add("Mapping", "IMapping", &[("Name", name), ("IsReusable", if is_reusable { "Y" } else { "N" })]);
        let design = self.add("DeploySpec", "IDeploySpec", &[("IOwnerMapping", &id), ("Name", "Physical")]);
        self.ids.insert(name.to_owned(), id.clone());
        Mapping { sample: self, id, design, ports: HashMap::new() }
    }
}

pub struct Interface<'a> {
    sample: &'a mut Sample,
    id: String,
    dataset: String,
    /// The ids of its aliases and its target's columns.
    known: HashMap<String, String>,
}

impl Interface<'_> {
    pub fn dataset(mut self, operator: &str) -> Self {
        let order = self.sample.objects.len().to_string();
        self.dataset = self.sample.add(
            "DataSet",
            "IDataSet",
            &[("IPop", &self.id), ("DsOperator", operator), ("DsOrder", &order)],
        );
        self
    }

    /// Of a table, or of a temporary interface.
    pub fn source(mut self, alias: &str, name: &str) -> Self {
        let (order, what) = (self.sample.objects.len().to_string(), self.sample.id(name));
        let field = if name.contains('.') { "ITable" } else { "IPopSub" };
        let fields = [("IDataSet", &*self.dataset), ("SrcTabAlias", alias), ("TabOrd", &order), (field, &what)];
        self.known.insert(alias.to_owned(), self.sample.add("SourceTab", "ISourceTab", &fields));
        self
    }

    pub fn join(self, [left, right]: [&str; 2], condition: &str, flags: Fields) -> Self {
        let text = self.sample.text(condition);
        let sides = [("ITable1", &*self.known[left]), ("ITable2", &self.known[right]), ("OrdClause", "-1")];
        self.sample.add(
            "PopClause",
            "IPopClause",
            &[&[("IDataSet", &*self.dataset), ("ITxtSql", &text)], &sides[..], flags].concat(),
        );
        self
    }

    pub fn filter(self, condition: &str) -> Self {
        let text = self.sample.text(condition);
        self.sample.add(
            "PopClause",
            "IPopClause",
            &[("IDataSet", &self.dataset), ("ITxtSql", &text), ("ClauseType", "3")],
        );
        self
    }

    /// Each is `COLUMN = expression`. A `*` after the column marks the update key, a `+` one that is only inserted,
    /// and a `!` one that is checked for NULL.
    pub fn maps(mut self, mappings: &str) -> Self {
        for (marked, expression) in mappings.split("; ").map(|it| it.split_once(" = ").unwrap()) {
            let (name, text) = (marked.trim_end_matches(['*', '+', '!']), self.sample.text(expression));
            let flag = |mark: char, values: [&'static str; 2]| values[usize::from(marked.ends_with(mark))];
            let position = self.known.len().to_string();
            let fields = [
                ("IPop", &*self.id),
                ("ColName", name),
                ("Pos", &position),
                ("IndKeyUpd", flag('*', ["0", "1"])),
                ("IndUpd", flag('+', ["1", "0"])),
                ("CheckNotNull", flag('!', ["0", "1"])),
            ];
            let column =
                self.known.entry(format!(".{name}")).or_insert_with(|| self.sample.add("PopCol", "IPopCol", &fields));
            self.sample.add(
                "PopMapping",
                "Id",
                &[("IPopCol", column), ("IDataSet", &self.dataset), ("ITxtMap", &text)],
            );
        }
        self
    }
}

pub struct Mapping<'a> {
    sample: &'a mut Sample,
    id: String,
    design: String,
    /// The ids of each component and of its output port, by its alias.
    ports: HashMap<String, (String, String)>,
}

impl Mapping<'_> {
    fn properties(&mut self, owner: (&str, &str), properties: Fields) {
        for (name, value) in properties {
            let is_expression = name.ends_with("CONDITION") || *name == "HAVING";
            let property = self.sample.add(
                "MapProp",
                "IMapProp",
                &[owner, ("Name", name), ("PropValue", if is_expression { "" } else { value })],
            );
            if is_expression {
                self.sample.add("MapExpr", "IMapExpr", &[("IOwnerMapProp", &property), ("Txt", value)]);
            }
        }
    }

    fn port(&mut self, component: &str, direction: &str, name: &str) -> String {
        self.sample.add("MapCp", "IMapCp", &[("IOwnerMapComp", component), ("Direction", direction), ("Name", name)])
    }

    /// `what` is its type and its alias, and then what it refers to, or the dataset that holds it after `in`. Each of
    /// `columns` has an expression for each input, with ` | ` between.
    pub fn add(mut self, what: &str, inputs: &[&str], properties: Fields, columns: &str) -> Self {
        let (what, dataset) =
            what.split_once(" in ").map_or((what, String::new()), |(what, it)| (what, self.ports[it].0.clone()));
        let words: Vec<&str> = what.split(' ').collect();
        let refer = |name: &&str| {
            self.sample.add("MapRef", "IMapRef", &[("QualifiedName", name), ("IRefId", &self.sample.id(name))])
        };
        let reference = words.get(2).map(refer).unwrap_or_default();
        let own = [("IOwnerMapping", &*self.id), ("TypeName", words[0]), ("Name", words[1]), ("IMapRef", &reference)];
        let position = self.ports.len().to_string();
        let id = self.sample.add(
            "MapComp",
            "IMapComp",
            &[&own[..], &[("IOwnerMapComp", &*dataset), ("SortPos", &position)]].concat(),
        );
        let (output, mut ports) = (self.port(&id, "O", "OUTPUT1"), Vec::new());
        for (at, input) in inputs.iter().enumerate() {
            let name = if words[0] == "LOOKUP" {
                ["DRIVER_INPUT1", "LOOKUP_INPUT1"][at].to_owned()
            } else {
                format!("INPUT{}", at + 1)
            };
            let port = self.port(&id, "I", &name);
            self.sample.add("MapConn", "IMapConn", &[("IStartMapCp", &self.ports[*input].1), ("IEndMapCp", &port)]);
            ports.push(port);
        }
        self.properties(("IMapComp", &id), properties);
        // A reusable mapping's inputs have the expressions.
        let holder = if words[0] == "REUSABLEMAPPING" { ports.first().unwrap_or(&output) } else { &output };
        for (at, (name, expressions)) in columns.split("; ").filter_map(|it| it.split_once(" = ")).enumerate() {
            let attribute = self.sample.add(
                "MapAttr",
                "IMapAttr",
                &[("IOwnerMapCp", holder), ("Name", name), ("SortPos", &at.to_string())],
            );
            for (text, port) in expressions.split(" | ").zip(&ports) {
                self.sample.add(
                    "MapExpr",
                    "IMapExpr",
                    &[("IOwnerMapAttr", &attribute), ("Txt", text), ("IMapCp", port)],
                );
            }
        }
        self.ports.insert(words[1].to_owned(), (id, output));
        self
    }

    pub fn source(self, alias: &str, table: &str) -> Self {
        self.add(&format!("DATASTORE {alias} {table}"), &[], &[], "")
    }

    /// A further output of a split, which later components name as `alias`.
    pub fn branch(mut self, split: &str, alias: &str, properties: Fields) -> Self {
        let component = self.ports[split].0.clone();
        let port = self.port(&component, "O", alias);
        self.properties(("IMapCp", &port), properties);
        self.ports.insert(alias.to_owned(), (component, port));
        self
    }

    /// It is emptied first.
    pub fn target(self, table: &str, input: &str, columns: &str) -> Self {
        let alias = table.split_once('.').unwrap().1;
        let mapping = self.add(&format!("DATASTORE {alias} {table}"), &[input], &[], columns);
        mapping.module(alias, ("B", "IKM Oracle Insert"), "TRUNCATE_TARGET_TABLE")
    }

    /// A target's node of that type in the physical design, with its module and an option that is on.
    pub fn module(mut self, alias: &str, (node_type, name): (&str, &str), option: &str) -> Self {
        let module = self.sample.add("MapRef", "IMapRef", &[("QualifiedName", name)]);
        let target = [("IOwnerDs", &*self.design), ("IMapComp", &self.ports[alias].0)];
        let fields = [&target[..], &[("NodeType", node_type), ("ITgtCompKm", &module)]].concat();
        let node = self.sample.add("PhyNode", "IPhyNode", &fields);
        let options = self.sample.add("MapProp", "IMapProp", &[("IPhyNode", &node), ("Name", "KM_PROCEDURE_OPTIONS")]);
        self.properties(("IMapPropParent", &options), &[(option, "true")]);
        self
    }
}
