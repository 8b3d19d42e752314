use starwright_core::design::edit::{Edit, InterfaceEdit, Refactoring, Saves, Workspace, edited, side_by_side};
use starwright_core::design::lineage::Lineage;
use starwright_core::design::refactor::breakage;
use starwright_core::project::{Files, Object};

use crate::shop::shop;

const STEP: &str = "interfaces/note.yaml";

fn disk(text: &str) -> Files {
    let mut files = Files::clone(&shop(&[]).files);
    files.insert(STEP.to_owned(), text.into());
    files
}

fn opened(text: &str) -> Workspace {
    let mut workspace = Workspace::default();
    workspace.receive(disk(text));
    workspace
}

fn edited_workspace() -> Workspace {
    let mut workspace = opened("description: base\n");
    workspace.apply(Edit::Interface("note".into(), InterfaceEdit::Describe("mine".into())), None).unwrap();
    workspace
}

fn description(workspace: &Workspace) -> &str {
    &workspace.project().interfaces["note"].description
}

#[test]
fn undoing_the_last_edit_of_a_file_that_changed_on_disk_shows_the_disk() {
    let mut workspace = edited_workspace();
    workspace.receive(disk("description: theirs\n"));
    assert_eq!((description(&workspace), workspace.conflicts().len()), ("mine", 1));
    workspace.undo();
    assert_eq!(description(&workspace), "theirs");
    assert!(workspace.draft().is_empty() && workspace.conflicts().is_empty());
}

#[test]
fn a_restored_draft_keeps_its_base() {
    let changes = edited_workspace().changes().unwrap();
    let unsaved = edited_workspace().unsaved(changes.clone());
    for (on_disk, is_unsaved, is_conflict) in [("base", true, false), ("theirs", true, true), ("mine", false, false)] {
        let mut workspace = opened(&format!("description: {on_disk}\n"));
        workspace.restore(unsaved.clone(), Saves::default());
        assert_eq!(description(&workspace), "mine");
        assert_eq!(workspace.changes().unwrap(), if is_unsaved { changes.clone() } else { Vec::new() });
        assert_eq!(!workspace.conflicts().is_empty(), is_conflict);
    }
}

#[test]
fn the_files_stay_current_across_a_save_and_an_undo() {
    let mut workspace = edited_workspace();
    workspace.mark_saved(&workspace.draft());
    workspace.receive(disk("description: mine\n"));
    workspace.undo();
    assert_eq!((description(&workspace), &*workspace.project().files[STEP]), ("base", "description: mine\n"));
    assert!(workspace.conflicts().is_empty());
}

#[test]
fn mended_text_is_a_draft_like_any_other() {
    let mut before = opened("descripton: slip\n");
    before.mend(STEP.to_owned(), "description: slip # mended\n".to_owned());
    let mut workspace = opened("descripton: slip\n");
    workspace.restore(before.unsaved(before.changes().unwrap()), Saves::default());
    assert_eq!(workspace.changes(), before.changes());
    workspace.mark_saved(&workspace.draft());
    assert_eq!(description(&workspace), "slip");
    assert!(workspace.draft().is_empty() && workspace.project().faults.is_empty());
}

#[test]
fn versions_line_up() {
    let pairs = side_by_side("a\nb\nc\n", "new\na\nB\nc\n");
    let shown: Vec<_> = pairs.iter().map(|it| (it.sides.map(|side| side.map_or("", |l| l.text)), it.differs)).collect();
    assert_eq!(shown, [(["", "new"], true), (["a", "a"], false), (["b", "B"], true), (["c", "c"], false)]);
}

#[test]
fn a_delete_says_what_it_breaks_and_takes_along() {
    let project = shop(&[]);
    let column = Refactoring::DeleteColumn("crm.orders".parse().unwrap(), "id".into());
    assert!(column.side_effects(&project).contains(&"The constraint `pk` goes too.".to_owned()));
    for deletion in [column, Refactoring::Delete(Object::Model("crm".into()))] {
        assert!(!breakage(&project, &edited(&project, Edit::Refactor(deletion)).unwrap()).is_empty());
    }
}

#[test]
fn a_column_that_is_read_by_position_does_not_move() {
    let project = shop(&[("models/crm/plain.yaml", "csv: {header: false}\ncolumns: {a: INTEGER, b: INTEGER}")]);
    let edit = Edit::Refactor(Refactoring::MoveColumn("crm.plain".parse().unwrap(), "b".into(), 0));
    assert!(edited(&project, edit).unwrap_err().contains("no header"));
}

#[test]
fn the_lineage_around_a_source_agrees_with_the_whole() {
    let project = shop(&[]);
    let whole = Lineage::new(&project);
    for source in project.datastores.keys().map(ToString::to_string).chain(project.interfaces.keys().cloned()) {
        let near = Lineage::around(&project, &source);
        for column in project.source_columns(&source) {
            assert_eq!(near.comes_from(&source, column), whole.comes_from(&source, column));
            assert_eq!(near.goes_to(&source, column), whole.goes_to(&source, column));
        }
    }
}
