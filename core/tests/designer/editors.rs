//! Two editors on one disk, with random edits, saves, undos and reloads. Each edit writes a mark that no other has, so
//! whether it has vanished can be read off the files.

use std::collections::BTreeSet;

use starwright_core::design::edit::{ColumnEdit, DatasetEdit, Edit, InterfaceEdit, News, Side, Workspace};
use starwright_core::format;
use starwright_core::project::{Files, Project};

use crate::merging::{column, dataset, delete_column, map, new_column};
use crate::shop::{Dice, shop};

const SEEDS: u64 = 12;
const MOVES: usize = 60;

type Marks = BTreeSet<usize>;

fn marks_in(text: &str) -> Marks {
    text.split("mark").skip(1).filter_map(|rest| rest.split('_').next()?.parse().ok()).collect()
}

fn marks(files: &Files) -> Marks {
    let project = format::read(files.clone());
    assert_eq!(*project.faults, Default::default());
    files.values().flat_map(|text| marks_in(text)).collect()
}

fn random_edit(dice: &mut Dice, project: &Project, number: usize) -> Edit {
    let (mark, sales) = (format!("mark{number}_"), &project.interfaces["sales"].datasets[0]);
    let columns: Vec<&str> = project.source_columns("dw.sales").into_iter().skip(1).collect();
    let (value, filter) = (format!("'{mark}'"), dice.below(sales.filters.len().max(1)));
    let Some(name) = columns.get(dice.below(columns.len().max(1))) else {
        return new_column(&format!("c{number}"), &value);
    };
    match dice.below(11) {
        0 => Edit::Interface("sales".into(), InterfaceEdit::Describe(mark)),
        1 | 2 => map(name, &value),
        3 => column("dw.sales", name, ColumnEdit::Describe(mark)),
        4 => new_column(&format!("c{number}"), &value),
        5 => delete_column(name),
        6 => column("dw.sales", name, ColumnEdit::Rename(format!("c{number}"))),
        7 => dataset(DatasetEdit::AddFilter(format!("o.status <> {value}"))),
        8 => dataset(DatasetEdit::SetFilter(filter, format!("o.status <> {value}"))),
        9 => dataset(DatasetEdit::RemoveFilter(filter)),
        _ => dataset(DatasetEdit::DescribeJoin(dice.below(2), mark)),
    }
}

#[derive(Default)]
struct Editor {
    workspace: Workspace,
    /// The marks that it has saved, and last saw on disk.
    saved: Marks,
}

impl Editor {
    fn shown(&self) -> Marks {
        let project = self.workspace.project();
        project.objects().flat_map(|it| marks_in(&format::text_of(project, &it).unwrap())).collect()
    }

    fn unsaved(&self) -> Marks {
        &self.shown() - &marks(&self.workspace.saved().files)
    }

    /// Takes in the disk, on this page or a new one.
    fn receive(&mut self, disk: &Files, reloads: bool) {
        let unsaved = self.unsaved();
        if reloads {
            let kept = (self.workspace.unsaved(self.workspace.changes().unwrap()), self.workspace.saves());
            let (draft, saves) = serde_json::from_str(&serde_json::to_string(&kept).unwrap()).unwrap();
            self.workspace = Workspace::default();
            self.workspace.receive(disk.clone());
            self.workspace.restore(draft, saves);
        } else {
            self.workspace.receive(disk.clone());
        }
        assert!(unsaved.is_subset(&self.shown()), "an unsaved edit has vanished: {unsaved:?}");
        let (on_disk, news) = (marks(disk), self.workspace.take_news());
        let lost = &self.saved - &on_disk;
        let mut put_back = self.workspace.clone();
        put_back.discard();
        for news in &news {
            let News::Overwritten(overwritten) = news else { continue };
            put_back.put_back(overwritten);
        }
        assert!(lost.is_subset(&marks(&put_back.files())), "{lost:?} were overwritten without a word");
        self.saved.retain(|mark| on_disk.contains(mark));
        if self.workspace.conflicts().is_empty() {
            assert_eq!(self.workspace.saved().files.as_ref(), disk);
        }
    }

    fn save(&mut self, disk: &mut Files, winner: Side) {
        // What this editor has taken away itself, it may take from the disk.
        let mut may_go = &marks(&self.workspace.saved().files) - &self.shown();
        self.receive(disk, false);
        let conflicts = self.workspace.conflicts().to_vec();
        if !conflicts.is_empty() {
            let (before, is_warned) = (self.unsaved(), !self.workspace.casualties(winner).is_empty());
            let losing =
                conflicts.iter().filter_map(|it| if winner == Side::Mine { &it.theirs } else { &it.mine }.as_ref());
            let shown: Marks = losing.flat_map(|text| marks_in(text)).collect();
            self.workspace.settle(winner);
            assert_eq!(self.workspace.conflicts(), []);
            let lost = &before - &self.shown();
            assert!(lost.is_empty() || (winner == Side::Theirs && (is_warned || lost.is_subset(&shown))), "{lost:?}");
            if winner == Side::Mine {
                may_go.extend(if is_warned { marks(disk) } else { shown });
            }
        }
        let (before, shown) = (marks(disk), self.shown());
        for change in self.workspace.changes().unwrap() {
            assert_eq!(change.base.as_deref(), disk.get(&change.path).map(|text| &**text));
        }
        *disk = self.workspace.files();
        self.workspace.mark_saved(&self.workspace.draft());
        let after = marks(disk);
        assert_eq!(after, shown);
        assert!((&before - &after).is_subset(&may_go), "a save took {:?} away unasked", &before - &after);
        self.saved = &(&self.saved | &(&after - &before)) & &after;
        assert!(self.workspace.draft().is_empty());

        let project = self.workspace.project();
        let columns: BTreeSet<String> = project.source_columns("dw.sales").iter().map(|it| it.to_lowercase()).collect();
        let mapped = project.interfaces["sales"].datasets[0].mappings.keys().map(|it| it.to_lowercase());
        assert_eq!(columns, mapped.collect(), "a column and its mapping have been parted");
    }
}

fn play(seed: u64) -> usize {
    let (mut dice, mut disk, mut conflicts) = (Dice(seed), Files::clone(&shop(&[]).files), 0);
    let mut editors = [Editor::default(), Editor::default()];
    editors.iter_mut().for_each(|editor| editor.workspace.receive(disk.clone()));
    for number in 0..MOVES {
        let (who, what) = (dice.below(2), dice.below(12));
        let editor = &mut editors[who];
        println!("seed {seed}, move {number}: editor {who} does {what}");
        match what {
            0 => editor.workspace.undo(),
            1 if dice.below(2) == 0 => editor.workspace.undo(),
            1 => editor.workspace.redo(),
            2 => editor.receive(&disk, false),
            3 => editor.receive(&disk, true),
            4..=6 => editor.save(&mut disk, [Side::Mine, Side::Theirs][dice.below(2)]),
            _ => {
                let edit = random_edit(&mut dice, editor.workspace.project(), number);
                println!("  {edit:?}");
                // It is refused where there is no filter to change.
                let _ = editor.workspace.apply(edit, None);
            }
        }
        conflicts += editor.workspace.conflicts().len();
    }
    conflicts
}

#[test]
fn no_edit_vanishes_unannounced() {
    let seeds = std::env::var("SEEDS").map_or(SEEDS, |count| count.parse().unwrap());
    assert!((0..seeds).map(play).sum::<usize>() > 0, "no edits ever met");
}
