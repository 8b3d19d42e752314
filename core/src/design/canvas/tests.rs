use super::*;
use crate::design::edit::tests::shop;
use crate::design::edit::{ColumnEdit, DatasetEdit, DatastoreEdit, Edit, Site, edited, losses};
use crate::format;
use crate::project::{Project, Strategy};

fn dropped(project: &Project, site: &Site, dragged: Dragged, landing: Landing) -> Project {
    edited(project, on_board(project, site, |board| board.drop(&dragged, &landing)).unwrap().unwrap().edit).unwrap()
}

fn on_board<T>(project: &Project, site: &Site, judge: impl FnOnce(Board) -> T) -> T {
    judge(Board { project, site, scene: &Scene::of(project, site), compiled: None })
}

/// `alias` or `alias.column`.
fn source(name: &str) -> Spot {
    let mut words = name.split('.').map(str::to_owned);
    Spot { part: Part::Source(words.next().unwrap()), column: words.next() }
}

fn columns(names: &[&str]) -> Dragged {
    let spots: Vec<_> = names.iter().map(|name| source(name)).collect();
    Dragged::of(&spots[0], &spots)
}

#[test]
fn sources_dropped_on_one_point_get_aliases_and_room_of_their_own() {
    let (mut project, site) = shop();
    for _ in 0..20 {
        let at = Landing::Canvas(Point::new(200.0, 100.0));
        project = dropped(&project, &site, Dragged::Datastore("src.orders".into()), at);
    }
    let Scene { cards, .. } = Scene::of(&project, &site);
    assert!(["orders", "orders_20"].iter().all(|alias| cards.iter().any(|card| card.title == *alias)));
    for (index, card) in cards.iter().enumerate() {
        assert!(cards[..index].iter().all(|other| !other.rect.overlaps(card.rect)), "{}", card.title);
    }
}

#[test]
fn the_whole_row_is_hit() {
    let (project, site) = shop();
    let (scene, spot) = (Scene::of(&project, &site), Spot::column(Part::Source("l".into()), "order_id"));
    let row = scene.rect(scene.pin(&spot).unwrap()).grown(-1.0);
    assert_eq!([scene.hit(row.at), scene.hit(row.end())], [Some(spot.clone()), Some(spot)]);
    assert_eq!(scene.hit(Point::new(-50.0, 0.0)), None);
}

#[test]
fn moving_a_box_changes_only_the_layout() {
    let (project, site) = shop();
    let moved = dropped(&project, &site, Dragged::Part(Part::Target), Landing::Canvas(Point::new(900.0, 9.0)));
    let changes = format::changes(&moved, &project).unwrap();
    assert_eq!(changes.iter().map(|change| &change.path).collect::<Vec<_>>(), ["layout/sales.yaml"]);
    assert_eq!(Scene::of(&moved, &site).card(&Part::Target).unwrap().rect.at, Point::new(900.0, 9.0));
}

#[test]
fn a_file_on_the_empty_target_makes_a_table_like_it() {
    let project = edited(&shop().0, Edit::AddInterface("copy".into())).unwrap();
    let site = Site { interface: "copy".into(), dataset: 0 };
    let project = dropped(&project, &site, Dragged::Datastore("src.lines".into()), Landing::On(Part::Target.into()));
    let (reference, table) = site.target(&project).unwrap();
    assert_eq!(reference.to_string(), "dw.copy");
    assert_eq!(table.columns["amount"].data_type.to_string(), "DECIMAL(9,2)");
    assert_eq!(site.find(&project).unwrap().mappings["order_id"], "lines.order_id");
    assert_eq!(project.interfaces["copy"].load.strategy, Some(Strategy::Replace));
}

#[test]
fn a_column_on_the_last_row_never_takes_a_mapped_column_over() {
    let (project, site) = shop();
    let amount = columns(&["l.amount"]);
    let project = dropped(&project, &site, amount, Landing::On(Part::Target.into()));
    assert_eq!(site.result_columns(&project), ["id", "ship_to", "amount", "amount_2"]);
}

#[test]
fn zooming_keeps_the_point_under_the_pointer_and_fitting_shows_all() {
    let (view, pointer) = (Viewport { offset: Point::new(30.0, -8.0), zoom: 0.5 }, Point::new(200.0, 120.0));
    assert_eq!(view.zoomed(2.0, pointer).to_scene(pointer), view.to_scene(pointer));
    let (bounds, canvas) =
        (Rect { at: Point::new(-300.0, 50.0), size: Point::new(1400.0, 500.0) }, Point::new(900.0, 460.0));
    assert!(!view.shows(bounds, canvas) && view.keeping(bounds, bounds, canvas).shows(bounds, canvas));
}

#[test]
fn several_columns_fill_their_namesakes_once_and_make_the_rest() {
    let (project, site) = shop();
    let project = dropped(&project, &site, columns(&["o.id", "l.id", "o.status"]), Landing::On(Part::Target.into()));
    let mappings = &site.find(&project).unwrap().mappings;
    assert_eq!([&mappings["id"], &mappings["id_2"], &mappings["status"]], ["o.id", "l.id", "o.status"]);
}

#[test]
fn a_timestamp_is_cast_wherever_it_meets_a_date() {
    let (project, site) = shop();
    let retype = |datastore: &str, to: &str| {
        Edit::Datastore(datastore.parse().unwrap(), DatastoreEdit::Column("id".into(), ColumnEdit::Retype(to.into())))
    };
    let edits = vec![retype("src.orders", "TIMESTAMP"), retype("src.lines", "DATE"), retype("dw.sales", "DATE")];
    let project = edited(&project, Edit::Many(edits)).unwrap();
    let after = |dragged, spot| site.find(&dropped(&project, &site, dragged, Landing::On(spot))).unwrap().clone();
    assert_eq!(after(columns(&["o.id"]), Spot::column(Part::Target, "id")).mappings["id"], "o.id::DATE");
    assert_eq!(after(Dragged::Part(source("o").part), Part::Target.into()).mappings["id"], "o.id::DATE");
    assert!(after(columns(&["l.id"]), source("o.id")).joins[0].condition.ends_with("AND l.id = o.id::DATE"));
}

#[test]
fn pasted_expressions_read_the_copies_and_overwrite_nothing() {
    let (project, site) = shop();
    let pasted = on_board(&project, &site, |board| board.paste(&board.copy(&[source("o"), source("l")]).unwrap()));
    let Pasted { outcome, left_out, .. } = pasted.unwrap();
    let project = edited(&project, outcome.edit).unwrap();
    let dataset = site.find(&project).unwrap();
    assert_eq!(dataset.joins[1].condition, "o_2.id = l_2.order_id");
    assert_eq!(dataset.filters[2..], ["l_2.amount > 0", "o_2.status <> 'status'"]);
    assert_eq!((dataset.mappings["amount"].as_str(), left_out), ("l.amount", vec!["amount".to_owned()]));
}

#[test]
fn a_selection_is_removed_whatever_its_order_and_says_what_went_along() {
    let (project, site) = shop();
    let spots = [source("l"), Part::Filter(0).into(), Part::Target.into(), Part::Join(0).into()];
    let after = edited(&project, on_board(&project, &site, |board| board.remove(&spots)).unwrap()).unwrap();
    assert_eq!(site.find(&after).unwrap().filters, ["status <> 'status'"]);
    assert!(site.target(&after).is_some());
    assert_eq!(losses(&project, &after, &site), ["`amount` loses its mapping", "the filter `l.amount > 0` goes"]);
}

#[test]
fn a_join_is_proposed_clear_of_the_cards_until_there_is_one() {
    let (joined, site) = shop();
    assert_eq!(Scene::of(&joined, &site).proposals(&joined, &site, |_| false), []);
    let project = edited(&joined, site.edit(DatasetEdit::RemoveJoin(0))).unwrap();
    let scene = Scene::of(&project, &site);
    let proposals = scene.proposals(&project, &site, |_| false);
    assert_eq!(proposals[0].join.condition, "l.order_id = o.id");
    assert_eq!(scene.within(proposals[0].rect), []);
}

#[test]
fn pills_keep_off_the_wires_of_mappings() {
    let (project, site) = shop();
    let scene = Scene::of(&edited(&project, site.edit(DatasetEdit::MapByName(None))).unwrap(), &site);
    for wire in scene.wires.iter().filter(|wire| wire.to.row.is_some()) {
        let mut touched = scene.curve(*wire, &[], Point::default()).strokes().flat_map(|stroke| scene.within(stroke));
        assert!(touched.all(|spot| !spot.part.is_pill()));
    }
}

#[test]
fn arrows_lead_a_held_column_only_to_what_takes_it() {
    let (project, site) = shop();
    let (scene, held) = (Scene::of(&project, &site), columns(&["o.id"]));
    let right = |from: &Spot| scene.step(Some(from), Way::Right, Some(&held));
    let round: Vec<_> = std::iter::successors(right(&source("o.id")), right).take(3).collect();
    assert_eq!(round, [source("l.id"), Spot::column(Part::Target, "id"), source("l.id")]);
    assert_eq!(scene.step(Some(&source("l.amount")), Way::Down, None), Some(source("l")));
}

#[test]
fn a_plain_click_changes_no_mapping_or_join() {
    let (project, site) = shop();
    let scene = Scene::of(&project, &site);
    let spots = [Spot::column(Part::Target, "id"), Spot::column(Part::Target, "amount"), source("l.id")];
    assert_eq!(spots.map(|spot| scene.invites(&columns(&["o.id"]), &spot)), [true, false, false]);
}

#[test]
fn a_new_step_gives_up_its_blank_column_and_gets_no_table() {
    let site = Site { interface: "step".into(), dataset: 0 };
    let add = site.edit(DatasetEdit::AddSource { alias: "o".into(), source: "src.orders".into() });
    let project =
        edited(&shop().0, Edit::Many(vec![Edit::AddInterface("step".into()), site.make_step(), add])).unwrap();
    let project = dropped(&project, &site, columns(&["o.id"]), Landing::On(Part::Target.into()));
    assert_eq!(project.source_columns("step"), ["id"]);
}
