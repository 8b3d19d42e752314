use starwright_core::api::{Branch, Found, Heading, LastSteps, Rows, Sheet};
use starwright_core::design::browse::{Grid, Timeline, Tree, TreeLine};
use starwright_core::design::diagram;
use starwright_core::project::DatastoreRef;

use crate::shop::project;

fn sheet(version: &str, columns: &[&str], rows: &[&[&str]]) -> Sheet {
    let texts = |cells: &[&str]| cells.iter().map(|cell| (*cell).to_owned()).collect();
    Sheet {
        file: "f".into(),
        version: Some(version.into()),
        columns: texts(columns),
        rows: rows.iter().map(|row| texts(row)).collect(),
    }
}

fn grid() -> Grid {
    let mut grid = Grid::default();
    grid.receive(sheet("1", &["a", "b"], &[&["1", "2"]]));
    grid
}

#[test]
fn a_paste_is_one_step_and_all_or_nothing() {
    let mut grid = grid();
    grid.paste((1, 0), "A\tb\r\n\"x\r\n\"\"y\"\"\"\t5\" nail\r\n\"open\t\r\n").unwrap();
    assert_eq!(grid.rows(), [["1", "2"], ["x\n\"y\"", "5\" nail"], ["\"open", ""]]);
    grid.undo();
    assert!(grid.paste((0, 1), "x\ty").unwrap_err().contains("2 columns"));
    assert!(grid.paste((0, 0), &"x\n".repeat(5001)).unwrap_err().contains("10,000 cells"));
    assert!(!grid.is_edited());
    grid.redo();
    assert_eq!(grid.rows().len(), 3);
}

#[test]
fn edits_outlast_a_change_of_the_file_or_its_columns() {
    let mut grid = grid();
    grid.type_in((0, 1), "mine".into());
    grid.receive(sheet("1", &["a", "c"], &[&["1", "2"]]));
    grid.receive(sheet("1", &["new", "a", "c"], &[&["", "1", "2"]]));
    let theirs = sheet("2", &["new", "a", "c"], &[&["", "1", "theirs"]]);
    grid.receive(theirs.clone());
    assert_eq!(grid.sheet(), sheet("1", &["new", "a", "c"], &[&["", "1", "mine"]]));
    grid.revert(theirs.clone());
    assert_eq!(grid.sheet(), theirs);
    grid.undo();
    assert_eq!(grid.sheet(), sheet("2", &["new", "a", "c"], &[&["", "1", "mine"]]));
}

#[test]
fn a_tree_asks_only_for_what_it_lacks() {
    let branch = |member: &str, parent: Option<&str>, children| Branch {
        member: member.into(),
        parent: parent.map(Into::into),
        children,
        ..Branch::default()
    };
    let shown = |tree: &Tree| {
        let line = |line| match line {
            TreeLine::Member { level, branch } => format!("{level} {}", branch.member),
            TreeLine::More { level, offset, count, .. } => format!("{level} {count} more from {offset}"),
        };
        tree.lines().into_iter().map(line).collect::<Vec<_>>()
    };
    let mut tree = Tree::of_matches(vec![branch("top", None, 3), branch("c", Some("top"), 1)]);
    assert_eq!(shown(&tree), ["1 top", "2 c", "2 2 more from 0"]);
    for _twice in 0..2 {
        tree.receive(Some("top".into()), 0, Found { items: vec![branch("a", Some("top"), 1)], total: 3 });
    }
    assert_eq!(shown(&tree), ["1 top", "2 a", "2 2 more from 1"]);
    assert!(tree.set_open("a", true) && !tree.set_open("top", true) && !tree.set_open("top", false));
    assert_eq!(shown(&tree), ["1 top"]);
}

const CUSTOMER: (&str, &str) = (
    "models/dw/customer.yaml",
    "columns:\n  id: {type: VARCHAR, role: natural_key}\n  tier: VARCHAR\n  since: {type: DATE, role: valid_from}\n  until: {type: DATE, role: valid_to}\n",
);

#[test]
fn a_timeline_marks_changes_and_absences() {
    let project = project(&[("models/dw.yaml", "schema: dw\n"), CUSTOMER]);
    let datastore = &project.datastores[&DatastoreRef::new("dw", "customer")];
    let columns =
        datastore.columns.iter().map(|(name, it)| Heading { name: name.clone(), data_type: it.data_type.clone() });
    let rows = [
        ["J", "a", "1900-01-01", "2024-01-01"],
        ["J", "a", "2024-02-01", "2024-03-01"],
        ["J", "b", "2024-03-01", "2024-04-01"],
    ];
    let rows = rows.map(|row| row.map(|cell| Some(cell.to_owned())).to_vec()).to_vec();
    let Timeline { attributes, periods } =
        Timeline::of(datastore, &Rows { columns: columns.collect(), rows, total: 3 });
    let changes: Vec<_> = periods.iter().map(|it| it.values.as_ref().map(|values| values[0].has_changed)).collect();
    assert_eq!(
        (attributes, changes),
        (vec!["tier".to_owned()], vec![Some(false), None, Some(false), Some(true), None])
    );
    assert_eq!((&periods[0].from, periods[1].from.as_deref()), (&None, Some("2024-01-01")));
}

#[test]
fn a_star_surrounds_its_fact_without_overlaps() {
    for count in 1..12 {
        let lookups: String =
            (0..count).map(|n| format!("  l{n}: {{datastore: dw.d{n}, match: {{id: s.id}}}}\n")).collect();
        let step = format!("sources: {{s: dw.customer}}\nlookups:\n{lookups}mappings: {{id: s.id}}\n");
        let paths: Vec<_> = (0..count).map(|n| format!("models/dw/d{n}.yaml")).collect();
        let mut files = vec![
            ("models/dw.yaml", "schema: dw\n"),
            CUSTOMER,
            ("models/dw/sale.yaml", "columns: {id: VARCHAR}\n"),
            ("interfaces/step.yaml", &step),
            ("interfaces/sale.yaml", "target: dw.sale\nsources: {s: step}\n"),
        ];
        files.extend(paths.iter().map(|path| (path.as_str(), CUSTOMER.1)));
        let (project, fact) = (project(&files), DatastoreRef::new("dw", "sale"));
        assert_eq!(diagram::facts(&project), [fact.clone()].into());
        let star = diagram::star(&project, &fact);
        crate::diagram::assert_tidy(&star);
        assert_eq!(star.boxes.iter().filter(|it| it.x > star.boxes[0].x).count(), count / 2);
        assert_eq!(
            diagram::warehouse(&project, &LastSteps::new(), [0, 0]).edges.iter().filter(|it| it.is_lookup).count(),
            count
        );
    }
}
