use super::*;
use crate::edit::tests::shop;
use crate::edit::{Edit, Site};
use crate::project::{Project, Strategy};

fn dropped(project: &Project, site: &Site, dragged: Dragged, landing: Landing) -> Project {
    let board = Board { project, site, scene: &Scene::of(project, site), compiled: None };
    project.edited(board.drop(&dragged, &landing).unwrap().unwrap().edit).unwrap()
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
    let changes = moved.changes_since(&project).unwrap();
    assert_eq!(changes.iter().map(|change| &change.path).collect::<Vec<_>>(), ["layout/sales.yaml"]);
    assert_eq!(Scene::of(&moved, &site).card(&Part::Target).unwrap().rect.at, Point::new(900.0, 9.0));
}

#[test]
fn a_file_on_the_empty_target_makes_a_table_like_it() {
    let project = shop().0.edited(Edit::AddInterface("copy".into())).unwrap();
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
    let amount = Dragged::Column { alias: "l".into(), column: "amount".into() };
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
