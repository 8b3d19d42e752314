//! Which columns of a source are a hierarchy's member, parent, alias and operator.

use super::ends_as_key;
use crate::design::propose::side::{Side, SideColumn};
use crate::project::{Datastore, DatastoreRef, Project, Rule};

const PARENT_WORDS: [&str; 8] = ["parent", "manager", "mgr", "reports", "supervisor", "boss", "rollup", "rolls"];
const MEMBER_WORDS: [&str; 3] = ["child", "member", "node"];
/// The likeliest first.
const ALIAS_WORDS: [&str; 6] = ["alias", "name", "label", "caption", "description", "title"];
const OPERATOR_WORDS: [&str; 6] = ["operator", "consolidation", "aggregation", "unary", "sign", "op"];
const SHARED_WORDS: [&str; 2] = ["shared", "storage"];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Hierarchy {
    pub member: Option<String>,
    pub parent: Option<String>,
    pub alias: Option<String>,
    pub operator: Option<String>,
    /// It says `Shared`, or is true, in a row that puts a member under a further parent.
    pub shared: Option<String>,
    pub top: Top,
}

/// What the source has as the parent of a member that has none. An empty parent always counts.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Top {
    #[default]
    Empty,
    Itself,
    /// Such as `0`, or the name of the dimension.
    Value(String),
}

impl Hierarchy {
    /// The columns that have a part, each with the word for that.
    pub fn parts(&self) -> impl Iterator<Item = (&'static str, &String)> {
        let all =
            [("member", &self.member), ("parent", &self.parent), ("alias", &self.alias), ("operator", &self.operator)];
        all.into_iter().filter_map(|(part, column)| Some((part, column.as_ref()?)))
    }

    pub fn has(&self, column: &str) -> bool {
        self.parts().any(|(_, own)| own == column)
    }

    pub(super) fn propose(project: &Project, source: &DatastoreRef, datastore: &Datastore) -> Self {
        let name = source.to_string();
        let side = Side::new(project, &name);
        let own = |field: &SideColumn| field.name.to_owned();
        let mut found = Self { parent: parent(source, datastore, &side).map(own), ..Self::default() };
        let named = |found: &Self, words: &[&str], must_be_text: bool| {
            let is_free = |it: &&SideColumn| !found.has(it.name) && !has_any(it, &PARENT_WORDS);
            let suits = |it: &&SideColumn| !must_be_text || it.data_type.is_some_and(|it| it.is_text());
            words
                .iter()
                .find_map(|word| side.fields.iter().filter(is_free).filter(suits).find(|it| has_any(it, &[word])))
        };
        found.operator = named(&found, &OPERATOR_WORDS, true).map(own);

        // `ParentAccountKey` stands beside `AccountKey`.
        let twin = side.fields.iter().find(|it| Some(it.name) == found.parent.as_deref()).and_then(|parent| {
            let rest: Vec<&str> = parent.words.split('_').filter(|word| !PARENT_WORDS.contains(word)).collect();
            side.fields.iter().find(|field| field.is_called(&rest.join("_")))
        });
        let declared = side.named(&datastore.load_key()).filter(|key| key.len() == 1).and_then(|mut key| key.pop());
        let likely =
            declared.into_iter().chain(twin).chain(named(&found, &MEMBER_WORDS, false)).chain(side.likely_keys());
        found.member = likely.chain(&side.fields).find(|field| !found.has(field.name)).map(own);
        found.alias = named(&found, &ALIAS_WORDS, true).map(own);
        found.shared = named(&found, &SHARED_WORDS, false).map(own);
        found
    }
}

fn has_any(field: &SideColumn, words: &[&str]) -> bool {
    field.words.split('_').any(|word| words.contains(&word))
        || (words.contains(&"parent") && field.words.starts_with("parent"))
}

/// The column that refers to its own table, or else one that is named so. `parent_id` comes before `parent_name`.
fn parent<'a>(source: &DatastoreRef, datastore: &Datastore, side: &'a Side<'a>) -> Option<&'a SideColumn<'a>> {
    let declared = datastore.active_constraints().find_map(|(_, constraint)| match &constraint.rule {
        Rule::Reference { columns, to } if to == source && columns.len() == 1 => side.named(columns)?.pop(),
        _ => None,
    });
    let named = side.fields.iter().filter(|field| has_any(field, &PARENT_WORDS));
    declared.or_else(|| named.min_by_key(|field| (!ends_as_key(&field.words), has_any(field, &ALIAS_WORDS))))
}
