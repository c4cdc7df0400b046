//! Replays the fuzzer's seeds, and all that it has found.

#[path = "../../../fuzz/parsers.rs"]
mod parsers;

#[test]
fn every_seed_and_finding_passes_its_parsers_checks() {
    for (name, check) in parsers::ALL {
        for seed in std::fs::read_dir(format!("{}/fuzz/seeds/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap() {
            check(&std::fs::read(seed.unwrap().path()).unwrap());
        }
    }
}
