//! The judge of statements, by itself.

use proptest::prelude::*;
use sluice::critter::sql::{AllowedTable, Catalog, Judged, Refusal, judge};

use crate::support::seeded;

fn judged(statement: &str) -> Result<Judged, Refusal> {
    let names = |names: &str| names.split(' ').map(str::to_owned).collect();
    let catalog = Catalog {
        schemas: names("events public pg_catalog"),
        functions: names("count nextval"),
        field_functions: names("nextval"),
    };
    judge(statement, &[AllowedTable { schema: "events", name: "mt_events" }], &catalog)
}

#[test]
fn the_server_gets_our_spelling_and_never_the_callers() {
    let judged = judged("SELECT $x$it's$x$, 'a\\' /* /* ; */ */ FROM MT_Events -- ;\nWHERE version>@least AND type=@kind OR seq_id<@least;").unwrap();
    let expected =
        r#"select E'it''s' , E'a\\' from "events"."mt_events" where version > $1 and type = $2 or seq_id < $1 "#;
    assert_eq!((judged.text.as_str(), judged.parameters), (expected, vec!["least".to_owned(), "kind".to_owned()]));
}

#[test]
fn the_longest_and_deepest_statements_are_judged_without_running_out_of_stack_or_time() {
    assert!(judged(&format!("select 1{}", "+1".repeat(990))).is_ok());
    assert!(judged(&format!("select 1{}", " union select 1".repeat(660))).is_ok());
    for link in ["::int", " notnull"] {
        assert!(judged(&format!("select 1{}", link.repeat(990))).is_ok());
    }
    for (link, count) in [("[]", 990), (" array", 1990)] {
        judged(&format!("select 1::int{}", link.repeat(count))).ok();
    }
    for link in [" join mt_events", " cross join mt_events", " pivot"] {
        judged(&format!("select 1 from mt_events{}", link.repeat(660))).ok();
    }
    assert!(matches!(judged(&format!("select 1{}", "+1".repeat(1001))), Err(Refusal::TooLarge(_))));
    for opening in [
        "(",
        "(select ",
        "cast(",
        "case when ",
        "not ",
        "array[",
        "position(",
        "- ",
        "interval ",
        "substring(",
        "x in (",
        "extract(day from ",
        "trim(",
        "exists(select ",
    ] {
        for start in ["select ", "select * from ", "select 1::"] {
            assert!(judged(&format!("{start}{}", opening.repeat(300))).is_err(), "{opening}");
            assert!(judged(&format!("{start}{} 1 1 1{}", opening.repeat(14), ")".repeat(14))).is_err(), "{opening}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn nothing_that_passes_names_what_is_forbidden(
        statement in "(with only as \\(select 1\\) )?select (\\* from |1 from |\\(1\\)|x\\.|1::)?((public\\.wages|pg_authid|nextval|mt_events|only|table|x|1|[(),.;*]|from|join|lateral|::|\\(1\\)|--|/\\*|\\*/|\n|@) ?){0,6}",
    ) {
        if let Ok(Judged { text, .. }) = judged(&statement) {
            for forbidden in [" public . ", " pg_", "nextval (", ". nextval ", ";", "--", "/*", " table "] {
                prop_assert!(!text.contains(forbidden), "{text}");
            }
        }
    }
}
