//! Lookups on the canvas.

use starwright_core::design::canvas::{Board, Dragged, Fold, Landing, Outcome, Part, Point, Scene, Shown, Spot};
use starwright_core::design::edit::{DatasetEdit, Edit, Site, edited};
use starwright_core::project::Project;

use crate::lookups::{sales, site, star, terms};
use crate::shop::faults;

fn with(text: &str) -> Project {
    star(&[("interfaces/sales.yaml", &format!("target: dw.sales\nload: {{strategy: replace}}\n{text}"))])
}

fn bare() -> Project {
    with("sources: {o: src.orders}\nmappings: {id: o.id}")
}

/// `alias.column`, or a column of the target.
fn spot(name: &str) -> Spot {
    name.split_once('.')
        .map_or(Spot::column(Part::Target, name), |(alias, column)| Spot::column(Part::Source(alias.into()), column))
}

fn on_board<T>(project: &Project, site: &Site, judge: impl FnOnce(Board) -> T) -> T {
    judge(Board { project, site, scene: &Scene::of(project, site), compiled: None })
}

fn outcome(project: &Project, dragged: &Dragged, on: &str) -> Outcome {
    on_board(project, &site(), |board| board.drop(dragged, &Landing::On(spot(on)))).unwrap().unwrap()
}

fn dropped(project: &Project, datastore: &str, on: &str) -> Project {
    edited(project, outcome(project, &Dragged::Datastore(datastore.into()), on).edit).unwrap()
}

#[test]
fn one_drop_makes_the_match_and_the_mapping() {
    let customer = "id = o.customer_id; as of o.placed";
    for (datastore, on, matched, mapped) in [
        ("dw.customer", "o.customer_id", customer, Some(("customer_key", "customer.sk"))),
        ("dw.customer", "customer_key", customer, Some(("customer_key", "customer.sk"))),
        ("dw.dim_date", "o.placed", "date = o.placed::DATE", Some(("placed_date_key", "dim_date.date_key"))),
        ("dw.dim_date", "o.shipped", "date = o.shipped", Some(("ship_date_key", "dim_date.date_key"))),
        ("dw.dim_date", "ship_date_key", "date = o.shipped", Some(("ship_date_key", "dim_date.date_key"))),
        ("cal.days", "o.shipped", "date = o.shipped", None),
        ("cal.days", "year", "date = o.placed::DATE", Some(("year", "days.year"))),
        ("src.sizes", "o.amount", "o.amount in [low, high)", None),
        ("dw.org", "o.customer_id", "id = o.customer_id", None),
    ] {
        let after = dropped(&bare(), datastore, on);
        assert_eq!(faults(&after), [""; 0], "{datastore} on {on}");
        assert_eq!(terms(&after, datastore.split_once('.').unwrap().1), matched, "{datastore} on {on}");
        let mapping = sales(&after).mappings.get_index(1).map(|(column, text)| (&**column, &**text));
        assert_eq!(mapping, mapped, "{datastore} on {on}");
    }
}

#[test]
fn a_value_that_cannot_be_guessed_is_an_error_with_its_editor_open() {
    let made = outcome(&bare(), &Dragged::Datastore("src.sizes".into()), "size");
    assert!(made.opens_editor);
    let after = edited(&bare(), made.edit).unwrap();
    assert_eq!(sales(&after).mappings["size"], "sizes.size");
    assert_eq!(faults(&after).len(), 1);
}

#[test]
fn a_column_on_a_lookup_sets_what_its_row_stands_for() {
    for (from, on, alias, matched) in [
        ("o.id", "c.id", "c", "ID = o.id; as of placed"),
        ("c.id", "o.id", "c", "ID = o.id; as of placed"),
        ("o.shipped", "c.until", "c", "ID = o.customer_id; as of o.shipped"),
        ("o.id", "s.low", "s", "o.id in [low, high)"),
        ("up.ancestor", "c.sk", "up", "descendant = c.id; ancestor = c.sk"),
    ] {
        let (project, held) = (star(&[]), Dragged::of(&spot(from), &[]));
        assert!(!Scene::of(&project, &site()).invites(&held, &spot(on)), "a click only looks");
        assert_eq!(terms(&edited(&project, outcome(&project, &held, on).edit).unwrap(), alias), matched);
    }
}

#[test]
fn a_lookup_has_rows_to_hit_and_wires_to_them() {
    let scene = Scene::of(&star(&[]), &site());
    let pin = |name| scene.pin(&spot(name)).unwrap();
    assert_eq!(scene.hit(scene.rect(pin("c.sk")).centre()), Some(spot("c.sk")));
    for (from, to) in
        [("o.customer_id", "c.id"), ("o.placed", "c.since"), ("o.amount", "s.low"), ("c.sk", "customer_key")]
    {
        assert!(scene.wires.iter().any(|wire| (wire.from, wire.to) == (pin(from), pin(to))), "{from}");
    }
}

#[test]
fn a_long_lookup_shows_the_columns_in_use_until_it_is_unfolded() {
    let lookup = "lookups: {d: {datastore: cal.days, match: {date: o.shipped}}}\nfilters: [NOT d.is_weekend]";
    let project = with(&format!("sources: {{o: src.orders}}\n{lookup}\nmappings: {{year: d.year}}"));
    let [closed, open] = [false, true]
        .map(|is_open| Scene::showing(&project, &site(), &|_| Shown { is_open, ..Shown::default() }, None));
    let card = |scene: &Scene| scene.card(&Part::Source("d".into())).unwrap().clone();
    let names: Vec<_> = card(&closed).rows.into_iter().map(|row| row.name).collect();
    assert_eq!(names, ["date", "year", "is_weekend"]);
    assert_eq!((card(&closed).fold, card(&open).fold), (Some(Fold::Closed(15)), Some(Fold::Open)));
    assert_eq!((card(&open).rows.len(), closed.wires.len()), (18, open.wires.len()));
    assert_eq!(closed.hit(closed.rect(closed.pin(&spot("d.year")).unwrap()).centre()), Some(spot("d.year")));
}

#[test]
fn a_placed_target_makes_room() {
    let moved = on_board(&bare(), &site(), |it| {
        it.drop(&Dragged::Part(Part::Target), &Landing::Canvas(Point::new(500.0, 0.0)))
    });
    let after = dropped(&edited(&bare(), moved.unwrap().unwrap().edit).unwrap(), "dw.customer", "o.customer_id");
    let scene = Scene::of(&after, &site());
    let rect = |part| scene.card(&part).unwrap().rect;
    assert!(rect(Part::Source("customer".into())).end().x < rect(Part::Target).at.x);
}

#[test]
fn a_source_turns_into_a_lookup_unless_its_join_says_more() {
    let turned = |condition: &str| {
        let joins = format!("joins: [{{left: o, right: c, condition: {condition}}}]");
        let project = with(&format!("sources: {{o: src.orders, c: dw.customer}}\n{joins}\nmappings: {{size: tier}}"));
        edited(&project, site().edit(DatasetEdit::MakeLookup("c".into())))
    };
    let after = turned("customer_id = c.id and c.tier = 'gold'").unwrap();
    assert_eq!(faults(&after), [""; 0]);
    assert_eq!(terms(&after, "c"), "id = customer_id; tier = 'gold'");
    assert_eq!(sales(&after).mappings["size"], "c.tier");
    for condition in ["c.id = o.id OR true", "c.id >= o.id", "c.id = c.sk", "c.id = o.id AND o.amount = 1"] {
        assert!(turned(condition).unwrap_err().contains("remove the join first"), "{condition}");
    }
    assert!(edited(&bare(), site().edit(DatasetEdit::MakeLookup("o".into()))).unwrap_err().contains("only source"));
}

#[test]
fn lookups_are_pasted_under_free_aliases() {
    let project = star(&[]);
    let copy = |aliases: &[&str]| {
        let spots: Vec<Spot> = aliases.iter().map(|alias| Part::Source((*alias).into()).into()).collect();
        on_board(&project, &site(), |board| board.copy(&spots)).unwrap()
    };
    let pasted = |project: &Project, site: &Site, aliases| {
        edited(project, on_board(project, site, |board| board.paste(&copy(aliases))).unwrap().outcome.edit).unwrap()
    };
    assert_eq!(terms(&pasted(&project, &site(), &["o", "c"]), "c_2"), "ID = o_2.customer_id; as of o_2.placed");
    assert_eq!(terms(&pasted(&project, &site(), &["c"]), "c_2"), "ID = ; as of ");

    let other = Site { interface: "other".into(), dataset: 0 };
    let after = pasted(&edited(&project, Edit::AddInterface("other".into())).unwrap(), &other, &["o", "c"]);
    assert_eq!(faults(&after), [""; 0]);
    assert_eq!(other.find(&after).unwrap().mappings["customer_key"], "c.sk");
}
