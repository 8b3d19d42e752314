//! The rows of ODI's repository that some export files hold. Their links are ids, which are unique only in one repository.

use std::cell::{OnceCell, RefCell};
use std::collections::HashMap;

/// Data servers, their URLs and generated code are not among these, so their secrets are never held.
const CLASSES: &str = "SnpProject SnpFolder SnpTxtHeader SnpTxt SnpReferencedObject SnpFKXRef \
    SnpContext SnpLschema SnpPschema SnpPschemaCont \
    SnpModel SnpTable SnpCol SnpKey SnpKeyCol SnpJoin SnpJoinCol SnpCond \
    SnpPop SnpDataSet SnpSourceTab SnpPopClause SnpPopCol SnpPopMapping SnpPopConstraint \
    SnpMapping SnpMapComp SnpMapCp SnpMapConn SnpMapAttr SnpMapProp SnpMapExpr SnpMapExprRef SnpMapRef \
    SnpDeploySpec SnpPhyNode SnpTrt SnpLineTrt SnpUserExit SnpUeUsed \
    SnpVar SnpSequence SnpUfunc SnpUfuncImpl SnpUfuncTechno SnpDimension SnpCube \
    SnpPackage SnpStep SnpScen SnpLoadPlan SnpLpStep SnpLpVar SnpLpStepVar SnpPlanAgent SnpVarPlanAgent";
const MAX_FOLDER_DEPTH: usize = 64;
const ENCRYPTED: &str = "<%encrypted%>";

#[derive(Debug)]
pub struct Row {
    file: usize,
    /// Without those that are NULL.
    fields: Vec<(Box<str>, Box<str>)>,
}

impl Row {
    /// Empty for NULL.
    pub(super) fn get(&self, field: &str) -> &str {
        self.fields.iter().find(|(name, _)| name.eq_ignore_ascii_case(field)).map_or("", |(_, value)| value)
    }

    pub(super) fn has(&self, field: &str) -> bool {
        !self.get(field).is_empty()
    }

    /// The first of these that isn't NULL. ODI's releases have several names for some fields.
    pub(super) fn any(&self, fields: &[&str]) -> &str {
        fields.iter().map(|field| self.get(field)).find(|value| !value.is_empty()).unwrap_or_default()
    }

    pub(super) fn is(&self, field: &str) -> bool {
        truth(self.get(field)) == Some(true)
    }

    /// True for NULL too.
    pub(super) fn is_on(&self, field: &str) -> bool {
        truth(self.get(field)) != Some(false)
    }

    pub(super) fn number(&self, field: &str) -> Option<i64> {
        self.get(field).trim().parse().ok()
    }
}

pub(super) fn truth(text: &str) -> Option<bool> {
    match text.trim().to_ascii_lowercase().as_str() {
        "1" | "y" | "yes" | "true" => Some(true),
        "0" | "n" | "no" | "false" => Some(false),
        _ => None,
    }
}

/// What a file says of an object that it refers to, and may not hold.
#[derive(Debug, Default)]
pub(super) struct Mention {
    guid: String,
    /// From the outside in: a kind such as `SNP_MODEL`, and a name.
    pub path: Vec<(String, String)>,
}

impl Mention {
    pub fn name_of(&self, kind: &str) -> Option<&str> {
        self.path.iter().rev().find(|(own, _)| own == kind).map(|(_, name)| name.as_str())
    }
}

/// By a field's value, the positions of the rows that have it.
type Index = HashMap<Box<str>, Vec<usize>>;

#[derive(Debug, Default)]
pub struct Export {
    /// Each in the order of its files.
    classes: HashMap<&'static str, Vec<Row>>,
    /// By file, and a key such as `SNP_TABLE.31`.
    mentions: HashMap<(usize, String), Mention>,
    /// By class and field. Each is made when it is first needed.
    indexes: RefCell<HashMap<(&'static str, &'static str), Index>>,
    /// By file and id, the texts that 10g and early 11g cut into pieces.
    joined: OnceCell<HashMap<(usize, String), String>>,
    files: usize,
    /// The files that were passed over, since they are no exports.
    pub others: Vec<String>,
}

impl Export {
    /// The short name of a Java class, if its objects are of use.
    pub fn class(name: &str) -> Option<&'static str> {
        let short = name.rsplit('.').next()?;
        CLASSES.split_whitespace().find(|class| *class == short)
    }

    pub fn files(&self) -> usize {
        self.files
    }

    /// The objects that are added next belong to it.
    pub fn start_file(&mut self) {
        self.files += 1;
    }

    pub fn add(&mut self, class: &'static str, fields: Vec<(Box<str>, Box<str>)>) {
        let row = Row { file: self.files, fields };
        let mention = match class {
            "SnpReferencedObject" => mention_in_11g(&row),
            "SnpFKXRef" => Some(mention_in_12c(&row)),
            _ => return self.classes.entry(class).or_default().push(row),
        };
        if let Some((key, mention)) = mention {
            let known = self.mentions.entry((row.file, key)).or_default();
            if known.guid.is_empty() {
                known.guid = mention.guid;
            }
            if known.path.is_empty() {
                known.path = mention.path;
            }
        }
    }

    pub(super) fn all(&self, class: &str) -> &[Row] {
        self.classes.get(class).map_or(&[], Vec::as_slice)
    }

    /// At most `limit` of the rows with this value, from one file or from all.
    fn select(
        &self,
        (class, field): (&'static str, &'static str),
        value: &str,
        file: Option<usize>,
        limit: usize,
    ) -> Vec<&Row> {
        let (rows, mut indexes) = (self.all(class), self.indexes.borrow_mut());
        let index = indexes.entry((class, field)).or_insert_with(|| {
            let mut index = Index::new();
            for (position, row) in rows.iter().enumerate().filter(|(_, row)| row.has(field)) {
                index.entry(row.get(field).into()).or_default().push(position);
            }
            index
        });
        let found = index.get(value).map_or(&[][..], Vec::as_slice);
        let first = file.map_or(0, |file| found.partition_point(|position| rows[*position].file < file));
        let found = found[first..].iter().map(|position| &rows[*position]);
        found.take_while(|row| file.is_none_or(|file| row.file == file)).take(limit).collect()
    }

    /// The rows whose `field` has this value, in the file of `near`.
    pub(super) fn near(&self, near: &Row, class: &'static str, field: &'static str, value: &str) -> Vec<&Row> {
        self.select((class, field), value, Some(near.file), usize::MAX)
    }

    /// The rows that name their owner in a field of the same name as its id.
    pub(super) fn parts(&self, owner: &Row, class: &'static str, id: &'static str) -> Vec<&Row> {
        self.near(owner, class, id, owner.get(id))
    }

    pub(super) fn find(&self, class: &'static str, field: &'static str, value: &str) -> Option<&Row> {
        self.select((class, field), value, None, 1).pop()
    }

    /// The row of the same file that `field` points to.
    pub(super) fn own(&self, from: &Row, field: &str, class: &'static str, id: &'static str) -> Option<&Row> {
        self.select((class, id), from.get(field), Some(from.file), 1).pop()
    }

    /// The row that `field` points to, which may be in another file.
    pub(super) fn linked(&self, from: &Row, field: &str, class: &'static str, id: &'static str) -> Option<&Row> {
        self.own(from, field, class, id).or_else(|| match self.mention(from, field, class) {
            Some(mention) if !mention.guid.is_empty() => self.find(class, "GlobalId", &mention.guid),
            _ => self.find(class, id, from.get(field)),
        })
    }

    pub(super) fn mention(&self, from: &Row, field: &str, class: &str) -> Option<&Mention> {
        let kind = class.trim_start_matches("Snp").to_ascii_uppercase();
        self.mentions.get(&(from.file, format!("SNP_{kind}.{}", from.get(field))))
    }

    /// The name of what `field` points to, whether a file holds that or not.
    pub(super) fn name(&self, from: &Row, field: &'static str, class: &'static str, name: &str) -> Option<&str> {
        let mentioned = || Some(self.mention(from, field, class)?.path.last()?.1.as_str());
        self.linked(from, field, class, field).map(|row| row.get(name)).or_else(mentioned)
    }

    /// The long text that `field` points to. An encrypted one is a remark that no SQL reads as a value.
    pub(super) fn text(&self, from: &Row, field: &str) -> &str {
        if let Some(text) = self.joined().get(&(from.file, from.get(field).to_owned())) {
            return text.trim();
        }
        match self.own(from, field, "SnpTxtHeader", "ITxt") {
            Some(text) if text.is("Enc") => ENCRYPTED,
            Some(text) => text.any(&["FullText", "Txt"]).trim(),
            None if from.has(field) => "<%not in the export%>",
            None => "",
        }
    }

    fn joined(&self) -> &HashMap<(usize, String), String> {
        self.joined.get_or_init(|| {
            let mut texts = HashMap::<_, String>::new();
            for piece in ordered(self.all("SnpTxt").iter().filter(|it| it.has("ITxt")).collect(), "TxtOrd") {
                let text = if piece.is("Enc") { ENCRYPTED } else { piece.get("Txt") };
                *texts.entry((piece.file, piece.get("ITxt").to_owned())).or_default() += text;
            }
            texts
        })
    }

    /// `project/folder/name`.
    fn path(&self, row: &Row, name: &str) -> String {
        let (mut names, mut at, mut field) = (vec![name], row, "IFolder");
        while at.has(field) && names.len() < MAX_FOLDER_DEPTH {
            let Some(folder) = self.linked(at, field, "SnpFolder", "IFolder") else {
                let outer = self.mention(at, field, "SnpFolder").into_iter().flat_map(|it| it.path.iter().rev());
                names.extend(outer.map(|(_, name)| name.as_str()));
                break;
            };
            names.push(folder.get("FolderName"));
            (at, field) = (folder, "ParIFolder");
        }
        if !at.has(field) {
            names.extend(self.name(at, "IProject", "SnpProject", "ProjectName"));
        }
        names.reverse();
        names.join("/").replace(char::is_control, " ")
    }

    /// Its path, with a number if its folder holds namesakes. `name` is the field that has its name.
    pub(super) fn origin(&self, row: &Row, class: &'static str, name: &'static str) -> String {
        let mut namesakes = self.parts(row, class, name);
        namesakes.retain(|it| ["IFolder", "IProject"].iter().all(|field| it.get(field) == row.get(field)));
        namesakes.sort_by_key(|it| it.get("FirstDate"));
        match namesakes.iter().position(|it| std::ptr::eq(*it, row)) {
            Some(earlier @ 1..) => format!("{} ({})", self.path(row, row.get(name)), earlier + 1),
            _ => self.path(row, row.get(name)),
        }
    }

    /// The origin of what `field` points to, whether a file holds that or not.
    pub(super) fn linked_origin(
        &self,
        from: &Row,
        field: &'static str,
        class: &'static str,
        name: &'static str,
    ) -> Option<String> {
        let mentioned = || {
            let names = self.mention(from, field, class)?.path.iter().map(|(_, name)| name.as_str());
            Some(names.collect::<Vec<_>>().join("/"))
        };
        self.linked(from, field, class, field).map(|row| self.origin(row, class, name)).or_else(mentioned)
    }

    /// Each object once, in the order of their origins. Of one that several files hold, it gives the last changed.
    pub(super) fn latest(&self, class: &'static str, name: &'static str) -> Vec<(String, &Row)> {
        let mut all: Vec<_> = self.all(class).iter().map(|row| (self.origin(row, class, name), row)).collect();
        all.sort_by(|a, b| a.0.cmp(&b.0).then_with(|| b.1.get("LastDate").cmp(a.1.get("LastDate"))));
        all.dedup_by(|later, first| later.0 == first.0);
        all
    }
}

/// Its description is as `SNP_MODEL : Sales #SNP_TABLE : ORDERS`.
fn mention_in_11g(row: &Row) -> Option<(String, Mention)> {
    let description = format!(" #{}", row.get("Description").trim());
    let parts = description.split(" #SNP_").filter_map(|part| part.split_once(" : "));
    let path: Vec<_> = parts.map(|(kind, name)| (format!("SNP_{kind}"), name.to_owned())).collect();
    let key = format!("{}.{}", path.last()?.0, row.get("ObjectPKasString"));
    Some((key, Mention { guid: row.get("GlobalId").to_owned(), path }))
}

/// Names may hold dots, so they are cut by their lengths.
fn mention_in_12c(row: &Row) -> (String, Mention) {
    let mut rest = row.get("RefObjFQName").chars();
    let lengths = row.get("RefObjFQNameLengths").split('.').map_while(|length| length.parse().ok());
    let mut cut = |length: usize| {
        let name: String = rest.by_ref().take(length).collect();
        rest.next();
        name
    };
    let path = row.get("RefObjFQType").split('.').zip(lengths).map(|(kind, length)| (kind.to_owned(), cut(length)));
    (row.get("RefKey").to_owned(), Mention { guid: row.get("RefObjGlobalId").to_owned(), path: path.collect() })
}

/// By a number that each has. Those without it come last.
pub(super) fn ordered<'a>(mut rows: Vec<&'a Row>, position: &str) -> Vec<&'a Row> {
    rows.sort_by_key(|row| row.number(position).unwrap_or(i64::MAX));
    rows
}
