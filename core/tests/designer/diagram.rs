use starwright_core::api::{Counts, LastSteps, Status, StepRun};
use starwright_core::design::diagram::{self, Block, BlockKind, Diagram};
use starwright_core::project::Project;

use crate::shop::{Dice, flow, project, shop};

fn run(status: Status) -> StepRun {
    let counts = Counts { read: 1_234_567, inserted: 1_000, updated: 12, rejected: 7, ..Counts::default() };
    let error = (status == Status::Failed).then(|| "a row breaks `positive`".to_owned());
    StepRun {
        rejected_by: [("positive".to_owned(), 7)].into(),
        interface: "sales".into(),
        status,
        counts,
        seconds: 1.0,
        error,
        ..StepRun::default()
    }
}

fn drawn(project: &Project, run: Option<&StepRun>) -> Diagram {
    let diagram = diagram::flow(project, &flow(project, "sales"), run);
    assert_tidy(&diagram);
    diagram
}

pub fn assert_tidy(diagram: &Diagram) {
    let holds = |b: &Block, [x, y]: [i32; 2]| b.x < x && x < b.x + b.width && b.y < y && y < b.y + b.height;
    for (index, a) in diagram.boxes.iter().enumerate() {
        assert!(a.x > 0 && a.y > 0 && a.x + a.width < diagram.width && a.y + a.height < diagram.height);
        for b in &diagram.boxes[..index] {
            assert!(a.x > b.x + b.width || b.x > a.x + a.width || a.y > b.y + b.height || b.y > a.y + a.height);
        }
        let mut legs = diagram.edges.iter().flat_map(|edge| edge.points.windows(2));
        assert!(!legs.any(|leg| leg[0][1] == leg[1][1] && holds(a, [(leg[0][0] + leg[1][0]) / 2, leg[0][1]])));
    }
}

/// The titles from this box to the end.
fn onwards(diagram: &Diagram, title: &str) -> String {
    let next = |index: &usize| diagram.edges.iter().find(|edge| edge.from == *index).map(|edge| edge.to);
    let path = std::iter::successors(diagram.boxes.iter().position(|block| block.title == title), next);
    path.map(|index| &*diagram.boxes[index].title).collect::<Vec<_>>().join(" > ")
}

/// Each interface loads a table from two others, which `pick` chooses.
fn tables(count: usize, mut pick: impl FnMut(usize) -> usize) -> Project {
    let mut files = vec![("models/dw.yaml".to_owned(), "schema: dw".to_owned())];
    for n in 0..count {
        let text = format!("target: dw.t{n}\nsources: {{a: dw.t{}, b: dw.t{}}}", pick(n), pick(n));
        files.extend([(format!("interfaces/i{n}.yaml"), text), (format!("models/dw/t{n}.yaml"), "{}".to_owned())]);
    }
    project(&files.iter().map(|(path, text)| (&**path, &**text)).collect::<Vec<_>>())
}

#[test]
fn a_flow_runs_from_left_to_right_in_the_order_of_the_load() {
    let diagram = drawn(&shop(&[]), None);
    let rest = "inner join > left join > filter > mapping > union all > work table > checks > merge > dw.sales";
    assert_eq!(onwards(&diagram, "o"), format!("o > datastore filter > {rest}"));
    assert_eq!(onwards(&diagram, "l"), format!("l > group by > filter > mapping > t > {rest}"));
    let legs: Vec<_> = diagram.edges.iter().flat_map(|edge| edge.points.windows(2)).collect();
    for a in &legs {
        assert!(a[0][0] < a[1][0]);
        assert!(!legs.iter().any(|b| a[0][0] == b[0][0] && a[0][1] < b[0][1] && a[1][1] > b[1][1]), "edges cross");
    }
    let checks = diagram.boxes.iter().find(|block| block.kind == BlockKind::Checks).unwrap();
    assert_eq!(checks.lines, ["values fit their columns", "pk: one row per order_id", "positive: amount >= 0"]);
    let svg = diagram.svg();
    assert!(svg.contains(r#"data-node="{&quot;join&quot;:{&quot;dataset&quot;:0,&quot;index&quot;:1}}""#));
    assert!(!svg.contains("&quot;l&quot;"), "a reusable step's source is no node of this interface");
}

#[test]
fn a_long_flow_is_folded_into_rows_and_a_short_one_is_left() {
    let whole = drawn(&shop(&[]), Some(&run(Status::Succeeded)));
    assert_eq!(whole.clone().folded(whole.width), whole);
    for room in [1, 300, 700, 1100, whole.width - 1] {
        let folded = whole.clone().folded(room);
        assert_tidy(&folded);
        assert!(folded.width < whole.width && folded.height > whole.height, "{room}");
        for edge in &folded.edges {
            let (from, to) = (&folded.boxes[edge.from], &folded.boxes[edge.to]);
            assert_eq!(edge.points.first(), Some(&[from.x + from.width, from.y + from.height / 2]));
            assert_eq!(edge.points.last(), Some(&[to.x, to.y + to.height / 2]));
        }
    }
}

#[test]
fn only_a_run_that_succeeded_shows_what_it_wrote() {
    let svg = |status| drawn(&shop(&[]), Some(&run(status))).svg();
    assert!(
        ["1,234,567 rows", "1,000 inserted", "7 rejects", "7 positive", "✓ succeeded"]
            .iter()
            .all(|text| svg(Status::Succeeded).contains(text))
    );
    assert!(svg(Status::Failed).contains("✕ failed") && !svg(Status::Failed).contains("inserted"));
}

#[test]
fn a_half_wired_flow_shows_its_errors() {
    let text = "target: dw.gone\nsources: {x: crm.gone, o: crm.orders}\nfilters: [o.id >]\nmappings: {id: o.id}";
    let diagram = drawn(&shop(&[("interfaces/sales.yaml", text)]), None);
    let wrong = diagram.boxes.iter().filter(|block| block.error.is_some());
    assert_eq!(wrong.map(|block| &*block.title).collect::<Vec<_>>(), ["x", "filter", "dw.gone"]);
    assert_eq!(drawn(&shop(&[("interfaces/sales.yaml", "{}")]), None).boxes.len(), 2);
    assert_eq!(drawn(&project(&[]), None).boxes, []);
}

#[test]
fn text_is_escaped_and_cut() {
    let long = "long ".repeat(40);
    let text = format!("sources: {{'<b>\"&': crm.orders}}\nfilters: [status = '{long}']");
    let svg = drawn(&shop(&[("interfaces/sales.yaml", &text)]), None).svg();
    assert!(svg.contains(">&lt;b&gt;&quot;&amp;</text>") && !svg.contains("<b>"));
    assert!(svg.contains(&format!("{long}'</title>")) && svg.contains("…</text>"));
}

#[test]
fn the_warehouse_shows_each_object_and_its_last_run() {
    let diagram = diagram::warehouse(&shop(&[]), &[("sales".to_owned(), (1, run(Status::Succeeded)))].into(), [0, 0]);
    assert_tidy(&diagram);
    assert_eq!(onwards(&diagram, "crm.lines"), "crm.lines > totals > dw.sales > dw.revenue");
    let svg = diagram.svg();
    assert!(svg.contains("merge · 1,234,567 read") && svg.contains("replace · never run"));
    for name in ["object", "from", "to"] {
        assert!(svg.contains(&format!(r#"data-{name}="{{&quot;interface&quot;:&quot;sales&quot;}}""#)));
    }
}

#[test]
fn the_warehouse_spreads_out_to_fill_its_room() {
    let least = diagram::warehouse(&shop(&[]), &LastSteps::new(), [0, 0]);
    let room = [least.width + 300, least.height + 60];
    let filled = diagram::warehouse(&shop(&[]), &LastSteps::new(), room);
    assert_tidy(&filled);
    assert!((room[0] - 10..=room[0]).contains(&filled.width) && (room[1] - 20..=room[1] + 2).contains(&filled.height));
}

#[test]
fn tangled_graphs_with_cycles_have_no_overlaps() {
    let mut dice = Dice(1);
    for count in 1..16 {
        assert_tidy(&diagram::warehouse(&tables(count, |_| dice.below(count + 2)), &LastSteps::new(), [900, 500]));
    }
}

#[test]
fn a_long_chain_with_a_shared_source_takes_linear_room() {
    let mut turn = 0;
    let chain = tables(1_000, |n| {
        turn += 1;
        n.saturating_sub(1) * (turn % 2)
    });
    let diagram = diagram::warehouse(&chain, &LastSteps::new(), [900, 500]);
    assert!(diagram.edges.iter().map(|edge| edge.points.len()).sum::<usize>() < 3 * diagram.edges.len());
}
