//! `tests/NAME.yaml`: the rows that go into an interface, and those that must come out.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize, Serializer};

use super::{DatastoreRef, Moment, is_default};
use crate::diagnostic::Place;

/// Of one list of a test.
pub const MAX_TEST_ROWS: usize = 1000;
pub const MAX_TEST_RUNS: usize = 100;
/// An expected reject may have this beside the target's columns.
pub const REJECT_CONSTRAINT: &str = "_constraint";

/// A value as text, or NULL.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(transparent)]
pub struct TestValue(pub Option<String>);

/// A number needs no quotes, where it is written the same without them.
impl Serialize for TestValue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let is_bare =
            |value: &serde_json::Value| (value.is_number() || value.is_boolean()) && Some(value.to_string()) == self.0;
        match self.0.as_deref().and_then(|text| serde_json::from_str(text).ok()).filter(is_bare) {
            Some(bare) => bare.serialize(serializer),
            None => self.0.serialize(serializer),
        }
    }
}

/// By column. One that is left out is NULL going in, and unchecked coming out.
pub type TestRow = IndexMap<String, TestValue>;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(from = "TestFile", into = "TestFile")]
pub struct Test {
    pub description: String,
    pub interface: String,
    /// What the file has outside `runs`: its one run, or else what all of those start from.
    pub base: TestRun,
    pub runs: Vec<TestRun>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct TestRun {
    /// The run's as-of time. Without one, it is a day after the run before.
    #[serde(skip_serializing_if = "is_default")]
    pub as_of: Option<Moment>,
    /// They hold until a later run sets them again.
    #[serde(skip_serializing_if = "is_default")]
    pub variables: IndexMap<String, String>,
    /// The rows of each datastore, which it keeps until a later run gives it others.
    #[serde(skip_serializing_if = "is_default")]
    pub given: IndexMap<DatastoreRef, Vec<TestRow>>,
    /// The run may delete more rows than `max_deletes` allows.
    #[serde(skip_serializing_if = "is_default")]
    pub allow_deletes: bool,
    /// All rows of the target afterwards, in any order.
    #[serde(skip_serializing_if = "is_default")]
    pub expect: Option<Vec<TestRow>>,
    /// All open rejects afterwards, by the target's columns and `_constraint`.
    #[serde(skip_serializing_if = "is_default")]
    pub rejects: Option<Vec<TestRow>>,
    /// The run must fail, with this text in its error.
    #[serde(skip_serializing_if = "is_default")]
    pub fails: Option<String>,
}

impl TestRun {
    pub fn checks_anything(&self) -> bool {
        self.expect.is_some() || self.rejects.is_some() || self.fails.is_some()
    }

    /// The rows and rejects that it expects.
    pub fn expected_mut(&mut self) -> impl Iterator<Item = &mut TestRow> {
        self.expect.iter_mut().chain(&mut self.rejects).flatten()
    }
}

impl Test {
    /// The base and then each of `runs`, with its place. `file` is the test's.
    pub fn parts<'a>(&'a self, file: &'a Place) -> impl Iterator<Item = (Place, &'a TestRun)> {
        let runs = self.runs.iter().enumerate().map(|(index, run)| (file.at("runs").at(index), run));
        [(file.clone(), &self.base)].into_iter().chain(runs)
    }

    pub fn parts_mut(&mut self) -> impl Iterator<Item = &mut TestRun> {
        [&mut self.base].into_iter().chain(&mut self.runs)
    }

    /// Those that are run.
    pub fn played(&self) -> &[TestRun] {
        if self.runs.is_empty() { std::slice::from_ref(&self.base) } else { &self.runs }
    }
}

#[derive(Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct TestFile {
    #[serde(default, skip_serializing_if = "is_default")]
    description: String,
    /// An interface, or a reusable step.
    interface: String,
    /// The run's as-of time.
    #[serde(default, skip_serializing_if = "is_default")]
    as_of: Option<Moment>,
    #[serde(default, skip_serializing_if = "is_default")]
    variables: IndexMap<String, String>,
    /// The rows of each `model.datastore`. A column that is left out is NULL, and a datastore empty.
    #[serde(default, skip_serializing_if = "is_default")]
    given: IndexMap<DatastoreRef, Vec<TestRow>>,
    /// The run may delete more rows than `max_deletes` allows.
    #[serde(default, skip_serializing_if = "is_default")]
    allow_deletes: bool,
    /// All rows of the target afterwards, in any order. A column that is left out is not checked.
    #[serde(default, skip_serializing_if = "is_default")]
    expect: Option<Vec<TestRow>>,
    /// All open rejects afterwards, by the target's columns and `_constraint`.
    #[serde(default, skip_serializing_if = "is_default")]
    rejects: Option<Vec<TestRow>>,
    /// The run must fail, with this text in its error.
    #[serde(default, skip_serializing_if = "is_default")]
    fails: Option<String>,
    /// Several runs into the same target, one after another.
    #[serde(default, skip_serializing_if = "is_default")]
    runs: Vec<TestRun>,
}

impl From<TestFile> for Test {
    fn from(file: TestFile) -> Self {
        let TestFile { description, interface, as_of, variables, given, allow_deletes, expect, rejects, fails, runs } =
            file;
        let base = TestRun { as_of, variables, given, allow_deletes, expect, rejects, fails };
        Self { description, interface, base, runs }
    }
}

impl From<Test> for TestFile {
    fn from(Test { description, interface, base, runs }: Test) -> Self {
        let TestRun { as_of, variables, given, allow_deletes, expect, rejects, fails } = base;
        Self { description, interface, as_of, variables, given, allow_deletes, expect, rejects, fails, runs }
    }
}
